"""The evaluation image, the engines that run it, and the verdict."""
