"""Words that say little about a topic, and English forms that a stemmer cannot reach."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ENGLISH_STOP_WORDS = _words(
    """
    a an the this that these those some any each every all both either other such
    i me my mine myself we us our ours you your yours he him his himself she her hers herself
    it its itself they them their theirs themselves
    am is are was were be been being do does did doing done have has had having
    can could shall should will would might must
    what which who whom whose when where why how
    and or but if so than then as because while nor not no
    of in on at to for from by with about into onto over under up out off through during between
    there here also just very too ever
    """
)

CHINESE_STOP_WORDS = _words(
    """
    什么 什么样 什么时候 为什么 怎么 怎么样 怎样 如何 为何 多少 是否 请问
    哪 哪个 哪些 哪里 哪儿 哪一 哪种 哪位 谁 吗 呢 吧 啊 呀
    的 了 是 在 和 与 我 你 他 她 它 我们 你们 他们 这个 那个 这些 那些
    """
)

# With a date, these ask for whatever there is: "what happened last week", 昨天做了什么.
VAGUE_WORDS = _words(
    "anything everything happen happened going work worked 做 干 忙 发生 事 事情 有 过 都 些"
)

# Each group is a base form followed by its irregular forms. Forms that are also common words
# of another meaning (left, saw, rose, bit, lay) are left out.
_IRREGULAR = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought,
    catch caught, choose chose chosen, come came, deal dealt, dig dug, draw drew drawn,
    drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt,
    fight fought, find found, fly flew flown, forget forgot forgotten, freeze froze frozen,
    get got gotten, give gave given, go went gone goes, grow grew grown, hang hung, hear heard,
    hide hid hidden, hold held, keep kept, know knew known, learn learnt, lend lent, lose lost,
    make made, mean meant, meet met, overwrite overwrote overwritten, pay paid, rebuild rebuilt,
    rewrite rewrote rewritten, ride rode ridden, run ran, say said, see seen, seek sought, sell sold,
    send sent, shoot shot, show shown, sing sang sung, sit sat, sleep slept, speak spoke spoken,
    spend spent, stand stood, steal stole stolen, swim swam swum, take took taken, teach taught,
    tell told, think thought, throw threw thrown, understand understood, wake woke woken,
    wear wore worn, win won, write wrote written,
    child children, foot feet, index indices, man men, matrix matrices, mouse mice, person people,
    tooth teeth, vertex vertices, woman women
"""
BASE_FORMS = {form: base for base, *forms in map(str.split, _IRREGULAR.split(",")) for form in forms}

# Words by which a speaker places an event in time. The Chinese ones are pairs, as the index has them.
TIME_WORDS = _words(
    """
    yesterday today tonight tomorrow ago last next recently since week weekend month year
    monday tuesday wednesday thursday friday saturday sunday
    昨天 昨晚 前天 今天 今晚 明天 后天 上周 下周 周末 星期 个月 去年 今年 明年 年前 最近
    """
)
