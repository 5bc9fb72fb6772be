"""The conversational operations `add`, `extract` and `chat`, and the optional language model behind them."""
