"""The plain-language operations `add`, `extract` and `chat`, and the optional language model behind them.

For `chat`, `sources` chooses memories, `quotes` cuts a passage out of each, and `answer` words the result.
"""
