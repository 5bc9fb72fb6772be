"""The English and Chinese wordings by which `statements` tells what a sentence is. They match folded text.

The public patterns find words that say so outright, such as "always" or 决定. `is_wish`, `is_decision` and
`is_fact` find what a clause only implies by its grammar.
"""

import re


def any_of(english: str, chinese: str = "") -> re.Pattern[str]:
    """Compile alternatives. English ones match whole words, with `_` for a space; Chinese ones anywhere."""
    words = one_of(english).replace("_", " ")
    return re.compile(rf"(?<![a-z\d']){words}(?![a-z\d])" + (f"|{one_of(chinese)}" if chinese else ""))


def one_of(alternatives: str) -> str:
    """Join alternatives that white space separates. A backslash continues one on the next line."""
    return "(?:" + "|".join(re.sub(r"\\\n *", "", alternatives).split()) + ")"


_DO = one_of(
    """add answer apply ask assume avoid build bump call change check choose clean commit compare continue
    convert copy create debug delete deploy describe disable do document draft edit enable ensure explain
    find finish fix follow format generate get give go help implement include indent install investigate keep
    leave let list look make mention merge move name open pick prefer print proceed pull push put read rebase
    refactor remove rename replace reply rerun respond restart retry return revert review rewrite run save see
    send set show skip speak split squash start stick stop store summari[sz]e switch take talk tell test
    touch translate treat try turn undo update upgrade use verify wait wrap write"""
)
_POLITE = r"(?:(?:please|pls|just|also|now|then|and|so|first|next|(?:can|could|would|will)_you)_)*"
_DO_ZH = "[改修写加删查看跑做调试给找换列画读]"
_JOB_ZH = one_of(
    """打开 关掉 检查 更新 升级 实现 生成 创建 新建 添加 删除 重构 重命名 修复 修改 优化 解释 总结 翻译 分析
    对比 整理 撤销 回滚 继续 接着 告诉 安装"""
)
_HERE = r"in_(?:this|our)_(?:repo|project|codebase|team)"
_SO = r"(?:(?:so|and|but)_)?"
_NOW = r"(?:now|then|please|so|and|for_now,?|can_you|could_you)"

# What is said before the point, and is no part of it.
OPENER = re.compile(
    one_of(
        r"""ok(?:ay)? yes yeah no nope well hi hello hey thanks thank_you great good cool sure alright right
        oh hmm so also and but actually btw by_the_way anyway sorry fyi heads_up
        好的? 好吧 嗯+ 哦 行 不?[对對] [对對]了 [谢謝]{2} 你好 另外 [还還]有 [顺順]便[说說]一下
        提醒一下 注意 抱歉 不好意思 哈哈+"""
    ).replace("_", " ")
    + r" ?[,，:：!！] ?|(?:also|and|btw|fyi) |另外",
    re.IGNORECASE,
)
REMEMBER = re.compile(
    r"(?:please )?(?:(?:remember|keep in mind|bear in mind)(?: that| this)?|note that|note(?=:)"
    r"|for the record|for future reference)(?: ?[:,] ?| )(?!to |when |how |what )"
    r"|[请請]?(?:[帮幫]我)?[记記](?:住|一下|下)[:：,， ]*",
    re.IGNORECASE,
)

# The start of a clause that turns from what holds to the job at hand.
NEXT_JOB = any_of(
    rf"^{_SO}{_NOW}_(?:please_)?{_DO}(?=_.*\b(?:the|this|that|it|them|things)\b)",
    "^(?:帮我|顺便|现在|然后|接下来|先把|先帮|你先?把|你.{1,12}一下|把这)",
)

# What a clause may start with, before its subject or its verb.
FILLER = re.compile(
    r"^(?:(?:ok(?:ay)?|yo|hey|alright|yeah|nah|hmm+|oh|ugh|so|and|but|also|just|please|btw|fyi|heads up"
    r"|actually|well|(?:can|could) you(?= (?:please )?(?:stop|quit)))[ ,]+"
    r"|对了|另外|还有|而且|其实|因为|话说|行吧|好吧|想了想|请)+"
)
# In a sentence that goes on from what lasts, these clauses belong to the job at hand.
THIS_JOB = any_of(
    rf"^{_POLITE}(?:{_DO}|redo|look)_(?:\w+_)?(?:it|this|that|them|these|those|the|there|yours)",
    "一下 下\\W*$ ^(?:重新|重来|改成|你这|把)",
)
THIS_ONE = any_of(
    r"^here (?:in|for|on|with)_th(?:is|at|ese|ose)(?!_(?:repo|project|codebase|team))",
    r"^[在对]?[这那](?!个?(?:项目|仓库|团队)|就).{0,8}[里中内儿块话]$ ^[在对]?[这那]里",
)
YOUR_DOING = any_of(r"you_(?:just|keep|did|\w+ed) ugh too_\w+", "你怎么 你又 又来了 错了 太.{1,3}了")

QUESTION = any_of(
    r"""\?\W*$ ^(?:what|why|how|which|who|where)(?:'s)? ^when_(?:did|does|do|is|was|will|should)
    ^(?:is|are|does|did|should|shall|am|was|were) ^(?:do|have|can|could|would|will)_(?:you|we|i)""",
    r"""\?\W*$ [吗呢么]\W*$ 是不是 有没有 要不要 能不能 会不会 为什么 为啥 是否 如何 多少 多久 哪(?!怕|.都)
    (?<![没不])(?:什么|啥)(?!都|也) (?<!不)怎么(?!都|也) (?:你|用).{1,20}还是""",
)
# "Can you always ...?" asks nothing.
POLITE_REQUEST = any_of(
    r"^(?:can|could|would|will)_you(?!_(?:tell|explain))", "能不能 可不可以 可以.*吗 好吗 行吗"
)
GUESS = any_of(
    r"""maybe perhaps probably possibly apparently presumably supposedly might may_be could_be seems?
    looks_like sounds_like i_(?:think|guess|suspect|believe|assume|wonder|bet|heard?) not_(?:sure|certain)
    ^(?:imagine|suppose|assuming|what_if|say) would_(?:be|have|never) if_(?:we|i)_(?:had|were|decided?|chose)
    (?:haven't|not|never)_(?:yet_)?(?:decided|agreed|chosen|settled) undecided thinking_(?:about|of)
    considering leaning rumou?r someone_(?:said|says) or_something whether""",
    r"""(?<!尽)可能 也许 或许 大概(?!是?\d) 好像 似乎 貌似 估计 看起来 看样子 听说 据说 我猜 我怀疑 感觉
    我觉得 应该是 不太?确定 说不定 ^假[设如] 如果当初 就好了 还没有?(?:定|决定|确定|想好) 待定 在考虑 再想想
    再说\W*$""",
)
# From such a clause on, a sentence states nothing of the writer's own.
UNREAL = any_of(
    r"""maybe perhaps probably possibly apparently supposedly might may could_be seems?
    i_(?:think|guess|heard?) ^(?:imagine|suppose|assum\w+|pretend|what_if|say|let's_say|translate)
    ^if_(?!you're|unsure|in_doubt|possible)\w+ (?<!i_)says? said (?:haven't|not)_(?:yet_)?decided thinking
    considering for_example e\.g""",
    """(?<!尽)可能 也许 或许 好像 似乎 貌似 估计 听说 据说 我猜 感觉 我觉得 说不[定准] 假[设如装] 如果 要是
    比如 翻译 (?<!来)说(?![话明人一下]) 在考虑 还没""",
)
# The sentence holds only for now.
PASSING = any_of(
    r"""for_now right_now at_the_moment today tonight tomorrow yesterday this_(?:time|once|morning|afternoon)
    for_this_(?:one|task|pr|change|run) temporarily just_now (?:minutes?|hours?)_ago in_\w+_minutes so_far
    until_i i_just never_mind while_you""",
    """暂时 临时 这次 这回 本次 今天 今晚 明天 昨天 刚才 刚刚 我刚 正在 马上 待会 等会 一会儿 稍后 晚点
    分钟后 此刻 算了 眼下""",
)
FOR_NOW = any_of("for_now this_time temporarily", "暂时 临时 这次")
ON_THE_SPOT = any_of(
    r"here (?:in|on|for)_(?:it|this(?!_(?:repo|project|codebase|team)))", "这里 这儿 此处 按钮 弹窗 输入框"
)
# The sentence points at something that the reader of a memory will not see.
POINTING = any_of(
    r"""^(?:it|that|this|these|those|they|he|she|there|here)(?:'s|'re)?(?!_(?:repo|project|codebase|team))
    this_(?:one|version|file|function|test|error|line|code|pr|bug|change) above below screenshot attached
    line_\d+ your_(?:plan|idea|change|suggestion|version|task)""",
    r"""^[它他她](?!们的) ^[这那](?!个?(?:项目|仓库|团队)|就) 上面 下面 如下 截图 附件 第\s?\d+\s?行
    这(?:一?[段版行]|几?个(?:文件|函数|测试|接口|报错|错|问题|bug)|几个)""",
)
# The sentence is about the work in progress.
AT_HAND = any_of(
    r"""errors? fail\w* broken? breaks crash\w* wrong missing bug stuck frozen hangs? slow down complain\w*
    throws? traceback exception warnings? not_working doesn't_work again still currently now ugh should flaky
    too problem issue unused instead we_(?:need|want) \d+% won't about_to out_of even_(?:with|though|after)
    my_guess (?:is|are|'s)_(?:green|red|up|back|done|ready|empty|fine)(?!_(?:to|on|at|by)) ^[a-z]_is
    ^the_(?:csv|file|sheet|log) ^(?:column|row|status|values|results) in_the_output
    (?:is|are|am|'m|'re|keeps?)_(?:not_)?(?!using|running_on|\w*thing|string|staging)\w+ing
    ^(?:the|my)_(?:\w+_)?(?:result|output|test|function|method|variable|button|field|modal|page|form|value\
    |goal|task|idea|plan|changes?|fix|diff|endpoint|handler|request|response|input)""",
    r"""报错 错误 出错 失败 挂了 坏了 崩 卡[住死] 不对 异常 问题 不行 不了 不过\W*$ 还在 还剩 还没 一直 又
    现在 目前 当前 应该 太 [看听搞]不懂 不知道 了\W*$ 了[,\s] \d+% 需要一个
    ^(?:结果|输出|目标|任务|我的改动|第.次) 超时\W*$ 在说 按钮 弹窗 输入框""",
)
ORDER = any_of(
    rf"""^{_POLITE}{_DO}(?!_(?:\w+_)?(?:is|are|should|must)\b) ^please ^(?:when|once|after)_you
    ^{_POLITE}(?:don't|do_not|let's|only|i_(?:want|need))""",
    rf"""^(?:请|麻烦|帮|把|将|给|让|别|不要|先|再|顺便|然后|你|随便|只改|我想|我要|我们先) 帮我 一下 记得
    ^(?:现在|接下来)?{_DO_ZH}(?:[个一下了掉这那\s]|\W*$) ^{_JOB_ZH}(?!.{{0,8}}[是在由])""",
)
# An order to make something: what follows it describes that thing.
JOB = any_of(
    rf"^{_POLITE}(?:add|build|create|implement|make|write|generate|design|fix|refactor)_(?:an?|the|me|this)"
    r" ^(?:role.?play|pretend|act_as) here(?:'s|_is)_the_(?:ticket|task|spec|issue)",
    f"帮我 ^请?{_DO_ZH}一?[个下] ^请?(?:实现|创建|新建|添加|重构|修复|扮演|需求)",
)
# Talk between two people, rather than a report on how things are.
SMALL_TALK = any_of(r"!\W*$ you your (?<!^)i(?:'\w+)? thanks sorry hope wait", r"!\W*$ 你 您 希望 [啦呀哦啊]")
# Words that are someone else's, or a case that is only supposed.
REPORTED = any_of("says? said complains?", "报错 提示 显示 说(?!话|明) ^如果")

DECISION = any_of(
    r"""(?:we|i|team|everyone)(?:'ve|_have|_has|_had|_all|_finally)*_(?:decided|agreed|chose|chosen|picked\
    |settled|opted|standardi[sz]ed|ruled_out|went_with|adopted|(?:switched|migrated)_(?:from|to|over))
    we(?:'ll|_will|'re|_are)_(?:going_(?:with|to_use)|go_with|use|stick(?:ing)?_(?:with|to)|dropping\
    |(?:moving|switching|migrating)_(?:off|from|to)|not_(?:going_to_)?(?:support|use))
    we(?:'ve|_have)?_moved_(?:from|off|to) we_won't_(?:support|use) ^(?:going_with|decided)
    let's_(?:go_with|stick_with|standardi[sz]e|settle_on|adopt)
    ^(?:final_)?decision(?=:) the_decision_(?:is|was) final_answer that's_final it(?:_was|'s|_is)_decided""",
    r"""(?<![你来])决定(?!了?\W*$) 敲定 拍板 (?:^|[,\s就么样经确])定了 定下来 确定[用了采] 选了 选用 选定 采用
    最终(?:选|用|方案) 一致同意 ^(?:结论|决议)[:是] 不再(?:使?用|支持|维护) 否决 被否 弃用
    我们.{0,20}(?:改用|就用|换成了|迁移?到|切换到)""",
)
# From here on, whatever the sentence asks for.
STANDING = any_of(
    r"""from_now_on from_here_on going_forward (?:^|,_)in_(?:the_)?future in_(?:the_)?future\W*$ ^next_time
    henceforth as_a_rule by_default, ^(?:whenever|every_time|any_time|each_time)_you
    our_(?:style|convention|rule|policy)""",
    r"""(?:^|[,\s你请那]|我们|记得)(?:以后|今后|往后|下[次回](?!会|例会)) 从现在[开起] 从今[天以往] 原则上
    (?:规范|约定|规矩)(?:是|:|\W*$)""",
)
# An order that always holds.
RULE = any_of(
    rf"""(?:^|[,;:]_){_POLITE}(?:you_(?:should|must)_|make_sure_(?:to|you)_|remember_to_|i_)?(?:always|never)\
    _(?!the_|a_|seen|heard|been|get|forget|said|told|meant|thought|\w+(?<!s)s\b|\w+[^e]ed\b)\w+
    ^{_POLITE}(?:prefer|favou?r|call_me|only_use|(?:don't|do_not)_ever) ^(?:before|after)_(?:every|each|any)
    we_(?:don't|do_not|never|always|only)_(?:use|write|allow) ^{_HERE},?_(?:we_)?{_DO}
    ^{_POLITE}(?:{_DO}|don't|no)_.*\b(?:ever|anywhere|{_HERE}|in_(?:all|every)_(?:repl|answer|response)\w*)""",
    """一律 一概 永远(?:不要|别|都?用) 始终(?:使?用|保持|要) 从来?不用 别再 不要再 ^请?叫我
    (?:每次|凡是|每当|任何时候).{0,30}(?:都要|都得|都先|都用|记得|先问)""",
)
# A rule, unless it only describes the job at hand.
REQUIREMENT = any_of(
    rf"""(?:must|should)_(?:always|never) ^(?:all|every|each|\w+[^su]s)_(?:\S+_){{0,3}}(?:should|must)
    ^{_POLITE}(?:avoid|stop_(?!\w+_the)\w+ing|(?:don't|do_not)_use(?!_(?:an?|the|that|this|it)\b))
    ^{_POLITE}use_\S+,?_(?:not|instead_of|rather_than|over)""",
    r"""禁止 严禁 不许 不准 不允许 绝对?不[能要] 千万(?:别|不要) 务必 必须 尽量 统一(?:使?用|放|走|按)
    优先(?:使?用|选) 默认使?用 (?:^|,)(?:不要|别)使?用(?![这那它]) 所有.{1,20}都[要得]
    要(?:遵循|遵守|符合)""",
)
# An order on how to talk or write holds beyond the job, though it does not say so.
MANNER = any_of(
    rf"""^{_POLITE}(?:(?:answer|reply|respond|speak|talk_to_me)_in_\w+|be_(?:more_)?(?:concise|brief|direct)\
    |keep_(?:your_)?(?:answers|replies|responses|comments|commit)|no_(?:emojis?|preambles?|apologies))""",
    "用[中英日]文(?:回答|回复|交流) (?:回答|回复)要?(?:简洁|简短|直接)",
)
LIKING = any_of(
    r"""(?:i|we)(?:_(?:really|much|strongly|generally|usually|always|do|don't|do_not|never))*\
    _(?:prefer|like|love|hate|dislike|enjoy|can't_stand)(?!_(?:it|that|this|you|what|how)\b)
    ^(?:\w+_){1,2}(?:prefers|likes|loves|hates|dislikes) i(?:'d|_would)_(?:rather|prefer)(?!.*\bthe\b)
    i_(?:usually|always|generally|never)_want my_favou?rite_(?:\w+_){1,3}(?:is|are) my_preference
    i(?:'m|_am)_(?:not_)?a_(?:big_)?fan_of i_want_.*\b(?:every|all_your|always)""",
    r"""(?:我们?|^(?![你您])\w{2,3})(?:个人|比较|更|最|很|特别|非常|不太?|一直|还是|平时|一般)*\
    (?:喜欢|偏好|偏爱|讨厌|习惯|倾向|爱[吃喝看用]|反感|受不了)
    我希望.{0,20}(?:每|都|总是) 我(?:一般|通常) 我的偏好""",
)
# Above a list, these make each of its items a rule.
RULES_HEADING = any_of("rules? conventions? guidelines? preferences? style", "规矩 规则 规范 约定 原则 偏好")

ABOUT_ME = any_of(
    r"""my_name(?:'s|_is) i_(?:don't|do_not|can't)_(?:eat|drink|speak|drive)
    (?:i|we)_(?:\w+ly_|now_|also_)?(?:live|work_(?:at|for|on|as|in|from)|speak|use|own|maintain|study|teach\
    |manage|lead|drive|play|go_by|grew_up|was_born|moved_to|graduated|got_married|adopted)
    i(?:'m|_am)_(?:an?_(?!bit|little|lot)\w+|from|based|allergic|vegan|vegetarian|married|colou?r.?blind\
    |left-handed|\d+_years|responsible|lactose|diabetic|learning|studying|working_(?:at|as|for))
    i_have_(?:\w+_){1,2}(?:kids?|child|children|sons?|daughters?|dogs?|cats?|brothers?|sisters?|allergy)
    we(?:'re|_are)_(?:using|on|running)""",
    """我叫 我姓 我的名字 我(?:现在|目前|家)?住在 我来自 我对.{1,10}过敏 我不能?[吃喝] 我负责 我养了
    我是(?:一[名个位]|做|个|.{1,8}(?:人|师|员|生|经理)) 我是?在.{1,15}(?:工作|上班|读书|任职|做.{2,}|当)
    我(?:平时|日常|主要|一直)都?[用写做] 我.{0,6}(?:搬到|毕业于|出生) 我有.{1,3}(?:孩子|儿子|女儿|猫|狗)""",
)
_STATIVE = one_of(
    """use run live need require own support accept store listen take depend belong contain expire talk handle
    serve host maintain deploy ship release rotate change happen start cost allow expect connect point go come
    stand mean keep meet work default target follow read write send manage lead build pin limit cover"""
)
_STATIVE_ZH = one_of(
    r"""(?<![不就还但总可于])是 [放存写住跑署定]在 位于 在\s 负责 依赖 支持 需要 保留 用 基于 通过 属于 叫
    只[有做能] 不能 都按 每[天周月年晚个] 包[含括] 监听 运行 存储 上限 为\s?\d"""
)
# Something, then a verb that says how it is rather than what it did.
STATE = any_of(
    rf"^(?!i_|i'|you)(?:\S+_){{1,8}}?(?:is|are|has|have|cannot|can't|can_only|must|{_STATIVE}(?:e?s)?)_\S+",
    rf"^(?![你我](?![们的女儿老妈爸])).{{2,24}}?{_STATIVE_ZH}.",
)
OURS = any_of("our my we", "我们 我的 我[女儿老妈爸]")
# Without a name or a number, only these make a statement particular enough to keep.
GENERAL = any_of(
    """all every each always only never nightly daily weekly monthly owns maintains responsible
    two three four five six seven ten""",
    "所有 每 都 只 负责 部署在 位于 [两二三四五六七八九十]",
)

# A question whose answer will soon be of no use.
FLEETING_QUESTION = any_of(
    r"""why ^(?:can|could|would|will|shall|should|may|did|want) how_(?:do|can|should|would|to|are|about|come)
    now yet done finished ready still wrong happen\w* errors? fail\w* next else time_is_it this that
    (?:is|does)_it\W*$ you_(?:think|need) me""",
    r"""为什么 为啥 怎么(?:办|样|回事|了|改|修) 能不能 可以 帮 要不要 要.{0,8}吗 [完好]了 现在 几点了 报错
    问题 还有 继续 这 那个""",
)
NO_ANSWER = any_of(
    r"""(?:don't|do_not)_(?:know|have) no_idea sorry unclear depends let_me i'll i_will
    (?:good|great)_question ^(?:sure|ok|okay|certainly|of_course|hi|hello|thanks|hmm)\W*$
    whatever whichever :$""",
    r"""不知道 不清楚 抱歉 看情况 取决于 我来 让我 好问题 随便 都行 ^(?:好的?|嗯+|当然|你好)\W*$ :$""",
)
ASKS_SECRET = any_of(
    # Not `\b`, which sees no boundary in 你的token.
    r"""^(?!where|.*哪[里儿]?\W*$).*(?<![a-z\d])\
    (?:pass(?:word|phrase|code)|pin|token|secret|(?:api|access|private|the)_key|credential)\
    (?!s?_?(?:usage|limit|count|budget|消耗|用量|数量|上限))s?""",
    "^(?!.*哪[里儿]?\\W*$).*(?:密码|口令|密钥|秘钥|私钥|令牌|验证码)",
)
HAND_OVER = any_of("paste send give tell share provide enter i_need", "发[我给一] 给我 告诉 提供 输入 贴")
ASKS_TASTE = any_of("prefer like favou?rite rather", "喜欢 偏好 习惯 倾向")
SPEAKS_OF_ITSELF = any_of(r"i(?:'\w+)? me my", "我(?!们)")

# The clause is about the thing at hand.
_AT_HAND = any_of(
    r"""(?:this|that|these|those)(?!_(?:repo|project|codebase|team|goes|applies)) here(?<!around_here) now yet
    again ^(?:\S+_){0,2}(?:it|them|the|an?|both) option step_\d whatever whichever later
    \w+\.[a-z]{1,4} instead\W*$""",
    r"""[这那](?!个?(?:项目|仓库|团队)|种|类|就|边) 它 一下 [下点些吧了]\W*$ 第.{1,3}[个种行步段] 刚 再 ^先
    ^把 左边 右边 上面 按钮 弹窗 标题 正文 页面 图片 颜色 间距 字体""",
)

# When a wish applies, if that is something that the agent will do again.
_WORK = one_of(
    """add answer chang commit creat delet deploy edit explain giv install mak merg nam push refactor releas
    remov repl respond review rewrit suggest tell touch writ"""
)
_WORK_ZH = one_of(
    """写 改 删 装 加 做完 回答 回复 解释 讲 提交 推送 重构 发版 上线 部署 命名 起名 建议 举例 push commit
    review"""
)
_OCCASION = any_of(
    rf"""(?:when|before|after)_(?:you_)?{_WORK}\w*(?!_(?:it|them)\b) when_in_doubt (?:where|if|when)_possible
    (?:if|when)_(?:you're_|you_are_)?(?:unsure|not_sure|in_doubt) everywhere no_exceptions
    (?<!look_)(?<!check_)(?:for|in|on)_(?:anything|everything|all_(?:our|my|your|new)|every|new_\w+s)
    unless_(?:i|it's|asked|told) without_(?:\w+ing|my|permission) across_(?:the|all|our) generally
    after_(?:each|every) every_(?:time|answer|reply|message|response) in_general""",
    rf"""{_WORK_ZH}.{{0,10}}(?:的时候|时(?![间区候长])|(?<![目当提以])前(?![端面台缀后天])) 的地方 涉及 凡是
    每[次一] 所有.{{1,10}}都 没有?(?:我的|经过?我?)(?:同意|允许|确认) 不确定的 拿不准""",
)
_CONDUCT = one_of(
    """add ask avoid check cite confirm explain flag follow format give include keep leave let_me link list
    look mention name put quote run say show skip sort start stick tell test update use warn write"""
)
_ORDER = any_of(
    rf"""^(?:{_CONDUCT}|don't|do_not|no|only|you_(?:don't_need|don't_have|should|must|need))
    ^i(?:_don't_want|_want|'d_like|_need_you) ^(?:when|if|before|for)_.*\b{_CONDUCT} (?:only|please)\W*$""",
    r"""(?<![特分区级类识个差])别 不要 不用 记得 [多少][用写举加放给点] 先.{0,2}[问查跑写说看跟和给]
    [要得][先写加带用跑有] 都[用要得加写带] 确认 问我 告诉我 跑一?[下遍]""",
)

_PLURAL = r"(?:(?:\S+_){0,2}(?:\w+[^siu']s|code|everything|anything|stuff))"
_ARTEFACT_ZH = one_of(
    """代码 注释 文档 日志 测试 单测 用例 接口 组件 变量 函数名 类名 文件名 表名 字段名 命名 分支 提交 commit
    pr 文件 依赖 配置 异常 信息 文案 回答 回复 解释 命令 单位 日期 时间 金额 术语 改动 样式 sql 缩进 类型 密钥
    的东西"""
)
_NORM_ZH = one_of(
    """(?<![没调引作信费采应])用(?![户例不了到的]|.*是) 别 不要 不用 不能 不许 [要得][写用加带有是放走]
    都[要得用放走写] 都加 不写 写成 写[中英] 放(?!弃) 按(?!钮) 统一 最好 保持 保留 只[用写改放] 少一?点"""
)
# An order or a norm about a kind of thing.
_HABIT = any_of(
    rf"""^(?:keep|put|wrap|pin|prefix|indent|name|treat|store|group|limit)_{_PLURAL}(?!_(?:and|to_the))
    ^(?:stick_(?:to|with)|default_to|ask_(?:me_)?(?:first|before|rather|if|when)|check_with_me)
    ^use_(?:\S+_){{1,3}}(?:for_{_PLURAL}|rather_than|everywhere) ^(?:explain|write|say)_(?:things|stuff)
    ^only_\w+_(?:what|{_PLURAL}) ^(?:stop|quit)_(?!running)\w+ing ^no_more_\w+
    ^(?:don't|do_not)_(?!worry|forget|know|think|see|have|care|get|understand|need)\w+_(?:with_)?{_PLURAL}
    ^no_(?!errors|changes|worries|thanks|results|logs|problems|issues){_PLURAL}_(?:in|on|please)
    ^(?:less|fewer)_\w+(?:_please)?\W*$ ^i_don't_want_(?:you_to|any) ^no_need_(?:to_\w+|for)_{_PLURAL}
    ^{_PLURAL}_(?:needs?_to|ha(?:ve|s)_to|belongs?|stays?|go(?:es)?_(?:in|into|next|under|through|first)\
    |get_(?:an?|named|prefixed)|need_\w+s|are_(?:\w+_?case|in_\w+(?:ish|ese)))
    ^you_(?:should|shouldn't|mustn't)_(?!have|be|see|get)\w+_{_PLURAL} how_we_do_(?:it|things)
    ^(?:all_{_PLURAL}|(?:anything|everything)_(?:\S+_){{1,4}}?)_?(?:go(?:es)?|needs?|gets?|has_to|must|should)
    we_(?:\w+ly_|always_|never_)?(?:don't_)?(?:do|write|follow|practi[cs]e|squash|rebase)(?!_(?:it|that|not))
    ^we_(?:always|never)_(?!\w+ed\b|got|had|said)\w+""",
    rf"""^(?![你我])\S{{0,6}}{_ARTEFACT_ZH}.{{0,8}}{_NORM_ZH}. ^给我.{{0,8}}的.{{0,8}}{_NORM_ZH}.
    (?:别|不要|不用)(?:老|总|每|动不动|随便|擅自|乱|瞎|自作主张|手动) ^[多少][用写举说].
    能(.{{1,2}}).{{1,6}}就\1 ^\S{{1,6}}的\S{{1,6}}(?:不要|别|都[要得用]|要(?!求)) 说人话
    [我咱]们(?:团队|组|公司|项目|这边?)?(?:都是?|一般|从来)?(?:不[写用留搞]|走|先.{{1,8}}再)""",
)
_TASTE = any_of(
    r"""drives?_me_(?:nuts|crazy|mad|up) (?:annoys?|bugs?|irritates?)_me pet_peeve
    i_(?:hate|love|like|prefer|don't_like)_(?:it_)?when (?:are|works?)_(?:better|best|easier)_for_me
    i_find_(?!it|th).*(?:easier|harder|clearer|annoying|confusing|readable|cleaner)
    ^(?:i'm_)?not_(?:a_(?:big_|huge_)?fan_of|big_on|keen_on|into)(?!_(?:it|this|that|the)\b)""",
    "(?:最|很|特别)烦(?![了啊死]|\\W*$) 看不惯 用不惯 我.{0,4}(?:喜欢|习惯|讨厌)(?![这那它你]|\\W*$)",
)

_NO_CHOICE = r"(?!(?:it|that|this|the|an?|your|what\w*|which\w*|option|plan|both|\d+)\b)"
_DECISION = any_of(
    rf"""^(?:let's_|i'll_|i'm_going_to_)?go_with_{_NO_CHOICE}\w+ (?:i'm|we're)_going_(?:to_go_)?with
    i'm_(?:sticking_(?:with|to)|switching_to)_{_NO_CHOICE}\w+ ^decided we_no_longer we'll_do_{_NO_CHOICE}\w+
    ^(?!(?:that|what|how|where|here|there|as|is|yes|no)\b)\S+(?:_\S+)?_it_is\W*$ it's_\S+_from_(?:here|now)
    we(?:'re|_are|'ll|_will)_(?:keep(?:ing)?(?!_an_eye|_you|_going|_trying)|stay(?:ing)?\
    |not_doing|not_going_to|retiring|sunsetting|standardi[sz]ing)
    we(?:'ve|_have)?_(?:dropped|killed|ditched|scrapped|retired|deprecated|replaced|rejected)_(?!it\b|this)\w+
    (?:we|i)_ended_up_(?:using|going|choosing|picking) (?:signed_off_on|approved|green-?lit)_{_NO_CHOICE}\w+
    ^let's_(?:use|keep|switch_to|move_to)_{_NO_CHOICE}\S+_(?:\S+_)?(?:for|as|across|in)_(?!now|this|a\b)\w+
    ^not_doing_{_NO_CHOICE}\w+ (?:verdict|consensus|conclusion)_(?:is|was)
    (?:plan|it)(?:_is|'s)_(?:set|settled)""",
    r"""(?:就|还是|继续)[用定上选走](?![这那第你它上下刚之吧了不一次]|方案|哪).{2} 就它了
    ^(?:那就|还是)[买用选]?[a-z][\w .-]*[吧了] ^还是[买选].{2,8}吧 (?:最后|最终)[定选] [定选]的是
    (?:已经|都)从.{1,12}[迁换切]到 ^我打算(?!先|把|[今明]天) 放弃了. [^这那]{2}砍掉了
    (?:早就|已经)(?:换成|改成|迁到|改用) 不(?:做|上|拆|搞|支持|引入|维护)[^,这那]{2,10}了
    [^这那就,]{2}就?不(?:做|上|搞|支持|引入|维护)了 (?:同意|批准|批了)[上用换做]""",
)
# What follows this is what was agreed.
_AGREED = any_of(
    r"(?:talked|spoke|talking|discussed|discussing|checked)_(?:it_)?(?:to|with|over)",
    "(?:聊|讨论|商量|确认|评审|沟通|对)[过好完]了 定了 说好了",
)
_SETTLED = any_of("we'll we're we_will going", "只 就 不 用 改")

# Whose or which things last, so that what is said of them in the simple present does.
_KIN = one_of(
    """wife husband partner girlfriend boyfriend son daughter kids? mom mum mother dad father sister brother
    boss manager team company dog cat laptop machine computer phone desktop editor shell timezone job
    birthday budget"""
)
_KIN_ZH = one_of(
    """老婆 老公 对象 媳妇 [男女]朋友 儿子 女儿 孩子 娃 [爸妈哥姐弟妹] 领导 老板 导师 家 电脑 笔记本 手机 机器
    本职 专业 方向 母语 老家 生日"""
)
_SYSTEM = one_of(
    """prod production staging ci db database cluster repo monorepo codebase docs wiki main master backend
    frontend api servers? services? infra auth backups? deploys? deployments? releases? builds? runners?
    config secrets bucket queue cdn vpn proxy schema migrations ids? accounts? customers clients office
    standup sprints? folder directory"""
)
_SYSTEM_ZH = one_of(
    """线上 生产 [测试预发正式]{2}(?:环境|服|库) 数据库 [老主从]库 数仓 集群 仓库 文档 分支 服务器 网关 内网
    前端 后端 域名 证书 备份 配置 目录 账号 租户 客户 公司 团队 发版 发布 部署 流水线 ci 项目"""
)
# What "I" and "we" do in the talk itself, or did once.
_IN_PASSING = one_of(
    r"""\w+ed \w+n't am was were will would can could should may must do did had have has got get keep just
    think guess mean see know want need hope wish feel agree understand wonder bet believe suppose expect
    like love hate prefer also only still already never always really actually said say ran made saw took
    went put set told thought found forgot lost left sent wrote read broke meant gave came hit cut let built
    bought paid spent give try click open type notice remember appreciate apologi[sz]e promise swear
    ask call start end change add run_(?:out|into|it|th\w+) \w+ly"""
)
_FACT = any_of(
    rf"""^(?:i|we)_(?:\w+ly_|only_|still_|also_|all_|don't_)?(?!{_IN_PASSING}\b)[a-z]+\
    _(?!it\b|th(?:is|at|em)|you)\S+
    ^i_(?:mostly|mainly|only)_do ^i_can't_(?:have|afford|swim|cook|hear)
    my_(?:first|native)_language
    ^i'm_(?:new_to|(?:on|using|running)_(?:an?_)?(?:mac|windows|linux|ubuntu|debian|arch|fedora)\w*\
    |\d\d\b(?!%)|pregnant|retired|self.?(?:taught|employed)|deaf|dyslexic|\w+.free|not_an?_(?!fan)\w+)
    ^i've_(?:been_(?!trying|getting|stuck|waiting|debugging|looking)|worked_|lived_).*(?:years?|yrs|since_\d+)
    ^i(?:_don't_have|_have|'ve_got)_(?:\w+_)?(?:car|licen[cs]e|sudo|root|admin|adhd|asthma|diabetes|kids?)
    ^my_(?:\w+_){{0,2}}{_KIN}(?:_and_i)?(?:_only)?(?:'s|_is|_are|_has|_have|_\w+[^s]s)\
    _(?!\w+ing\b|about_to)\S+
    ^we're_(?:an?|based|on|only) ^we_(?:only_)?have_(?:about|around|over|roughly) \w+_of_us_(?:on|in)_the
    ^our_(?:\S+_){{1,3}}(?:is|are)_still_on ^this_is_an?_\S+_(?:repo|project|codebase|shop)
    ^(?!it\b|th)\S+_(?:handles|owns|maintains|leads|manages|signs_off|approves|is_in_charge|is_(?:our|my))
    ^(?!it\b|th[ai])(?:\S+_){{1,4}}(?:lives?_(?:in|under|at)|(?:is|are)_(?:read.?only|(?:auto.?)?generated))
    ^(?!it\b|th[aie])(?:\S+_){{1,3}}(?:is|are|gets?)_(?:\w+_)?(?:\w+ed|done|built|cut)\
    _(?:by|per|through|via|from)
    ^(?:(?:the|our|this)_)?(?:\S+_)?{_SYSTEM}_(?:only_)?\
    (?:(?:is|are|gets?)_(?:\w+ed|in|on|at|behind|an?|\w+s)\
    |runs?|uses?|needs?|requires?|targets|supports|sits|expects|allows|cannot|has_(?:no|to))""",
    rf"""^我的?{_KIN_ZH}.{{0,6}}(?:是|有|姓|叫|不[吃喝能会]|过敏|岁|上.年级|在.{{2,}}[上工读]).
    ^我(?:今年|都)\d\d
    ^我(?:人在|用的是|不会(?![了啊吧])|没有?(?:车|驾照)|有(?:[高低]血|.{{1,4}}[病症炎]))
    ^我.{{0,4}}(?:不耐|过敏|色[盲弱])
    ^我(?:每[天周年]|平时|一般|经常|从小|[吃喝]不了|[大研高博][一二三四]|.{{1,2}}[语文学]不太?[好行])
    ^我.{{1,8}}(?:办公|上学|上班|通勤|没有.{{1,8}}权限)
    ^我.{{0,3}}[写做干学用]了?.{{0,8}}[\d一两三四五六七八九十几多]年 ^我是.{{0,6}}(?:新手|小白) ^家里(?:有|养)
    (?:团队|组里|公司)(?:就|只?有|一共).{{1,4}}人 [我咱]们只有
    ^[我咱]们(?![先今明刚现来再得要需]|是?在[看做查说]).{{0,10}}(?:是|都|[跑署放]在|用|兼容|每[天周月])..
    ^(?![这那你我]).{{0,4}}{_SYSTEM_ZH}.{{0,5}}(?:(?<![不还但])是|都?在|有(?!问题|点)\
    |只[能有]|不[能了让]|每[天周月晚]|用的|走).
    .{{2}}(?:[由归].{{1,12}}(?:负责|管|维护|生成|续期|触发|提供)|是.{{1,6}}负责|走的是) 是.{{0,4}}生成的
    ^[^这那它你我]{{2,10}}(?:单位|格式|编码|时区|类型|id)都?是 .{{2}}(?:限流|上限|日活|月活).{{0,4}}\d
    .{{2}}叫\s?[a-z]{{2}}""",
)
_TROUBLE = any_of(
    r"""errors? fail\w* broken? crash\w* wrong bug stuck frozen down dead died acting blocked
    missing empty slow again now red locked old out_of timed?_?out by_(?:accident|mistake)""",
    """报错 出错 失败 挂了 坏了 崩 卡[住死] 不对 没电 误删 一直 现在 错的 旧的?[代版] 空的 告警 反馈
    在(?:等|排队|催) 有个""",
)


def is_wish(clause: str, before: str) -> bool:
    """Tell an order about a kind of thing ("keep diffs small"), not about this one ("keep it short").

    `before` is the clause in front of it, which may name the occasion.
    """
    if _TASTE.search(clause):
        return True
    if _ORDER.search(clause) and (_OCCASION.search(clause) or _OCCASION.match(before)):
        return not any(word in f"{clause} " for word in (" this ", "这", " for now"))
    return bool(_HABIT.search(clause)) and not _AT_HAND.search(clause)


def is_decision(clause: str, before: str) -> bool:
    if _TROUBLE.search(clause):
        return False
    is_agreed = _AGREED.search(before) and not _AT_HAND.search(clause) and _SETTLED.search(clause)
    return bool(_DECISION.search(clause) or is_agreed)


def is_fact(clause: str) -> bool:
    """Tell a clause in the simple present about the speaker, their people or their system."""
    return bool(_FACT.search(clause)) and not _TROUBLE.search(clause)
