from uams_hybrid.text.numerals import han_number


def test_chinese_numbers():
    values = {"两": 2, "十": 10, "十二": 12, "三百零五": 305, "二〇二六": 2026, "十二万三千": 123_000}
    assert {numerals: han_number(numerals) for numerals in values} == values
