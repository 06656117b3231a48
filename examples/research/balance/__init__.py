"""An agent that balances a pole."""
