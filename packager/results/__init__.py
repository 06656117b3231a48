"""What a command found: findings, errors and the outcome that holds them."""
