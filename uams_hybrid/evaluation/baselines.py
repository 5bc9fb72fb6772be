from uams_hybrid.evaluation.systems import jieba_words as words  # noqa: F401  # MOVED
