"""What a clause implies by its grammar, with no word like "always" or 决定.

A wish is an order or a norm about a kind of thing ("keep diffs small") rather than about the thing at hand
("keep it short"). A fact is in the simple present, and about the speaker, their people or their system.
"""

from uams_hybrid.answers.cues import any_of, one_of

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
    """`before` is the clause in front of it, which may name the occasion."""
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
    return bool(_FACT.search(clause)) and not _TROUBLE.search(clause)
