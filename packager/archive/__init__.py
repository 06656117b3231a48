"""Archives: reading anyone's safely, judging them as a platform would, and writing our own."""
