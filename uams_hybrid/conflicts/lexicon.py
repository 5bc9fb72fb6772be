"""The English and Chinese words whose role in a statement is known.

In the tables, commas separate groups of synonyms, and `_` stands for a space. English words are listed in
their base form.
"""

from __future__ import annotations

from collections import defaultdict
from functools import cache
from typing import NamedTuple

from uams_hybrid.conflicts.suspects import CHANGING, CHANGING_TO, WITHDRAWING
from uams_hybrid.text.negation import ENGLISH_NEGATIONS
from uams_hybrid.text.tokens import stem

FILLER = "filler"  # says nothing
LINK = "link"  # stands between a topic and its value
NOT = "not"
WEAK = "weak"  # a paraphrase may add or drop it
WORD = "word"
SINGLE = "single"  # a property that has one value at a time
PLURAL = "plural"  # a relation that holds for many things at once
SIDE = "side"  # one of a set of things that are told apart, such as staging and production
CHOICE = "choice"  # one of a set of alternatives, such as tabs and spaces
POLE = "pole"  # one of two opposites


class Sense(NamedTuple):
    role: str
    key: str  # the first word of its group
    family: str = ""  # of a side or a choice: the first word of its set
    is_negative: bool = False


_FILLERS = """
    a an the this that these those some any all each every our my your his her their its we i you it they he
    she me us them there here of and or also just very too really always still now currently usually generally
    normally typically only even already anymore yet ever please do does did done will would shall should can
    could may might must be been being get please about around approximately roughly exactly per out up fine
    ok okay let able actually directly then which who again note fact memory entry item reminder down_to fyi
    btw 并且 然后 的 地 得 之 了 着 吗 呢 吧 啊 也 都 还 就 才 又 很 太 挺 非常 特别 十分 比较 尽量 只 仅 只有
    名 位 照常 我 我们 咱们 你 他 她 它 他们 这 那 这个 那个 该 此 本 其 个 一个 一家 一只 一种 一些 每 每个
    各 所有 全部 任何 和 与 及 或 并 且 而 把 被 将 对 给 向 里 中 上 内 现在 目前 当前 如今 已 已经 一直 总是
    一律 统一 一般 通常 平时 仍 仍然 还是 大约 大概 左右 一共 总共 共 要 应 应该 应当 请 可 可以 能 能够 会
    即可 直接 进行 时 时候 再 一定 务必 备注 笔记 记忆 条目 mainly mostly mainstream enough regular straight
    主要 主力 最好 就行 够 来 按 按照 那边 这边 这趟 今年 总 根本 完全 一点也 绝对 才能 时常
"""
_LINKS = """
    is are am was were equal become remain 是 为 换成 换为 改成 改为 变成 变为 等于 成为 =, :, use using
    based_on adopt go_with went_with settled_on choose pick 用 使用 采用 选 选用 选择 改用 基于 换用, in on at
    在 于 位于, to into 到 至, with via 靠 over through 通过, by 由 改由, near, against, as, from 从, for,
    under
"""
# Beside the plain negations: verbs that deny what follows, and Chinese words that are read as one token.
_NEGATIONS = f"""
    {ENGLISH_NEGATIONS} non no_longer avoid forbid forbidden prohibit ban disallow quit stop skip cancel
    abandon drop remove unable lack 不 没 没有 未 无 非 勿 别 不再 不要 不能 不可 不可以 不得 不准 不许 不会
    不用 并非 禁止 严禁 禁 避免 无法 从不 戒 取消 跳过 停止 放弃 移除 去掉 尚未 切勿 杜绝 而不是 {WITHDRAWING}
"""
_WEAK = f"""
    user 用户, project repo repository codebase 项目 仓库 代码库, team 团队, service 服务, app application
    应用, system 系统, server 服务器, module 模块, data 数据, file 文件, code 代码, time 时间 时长, date 日期,
    version 版本, number count amount 数 数量 次数, size 大小, length 长度, value 值, mode 模式, style 风格
    式, way approach 方式 方法 方案, type kind 类型 型, setting config configuration configure set follow 遵循
    设 设置 配置 设定 定, run execute 运行 执行 跑, start begin 开始 开, go kick_off happen occur fall 举行,
    take make 做, serve, management manage handle track power 管理 管 维护 维持 记 记录, decide agree 决定
    约定, 举办 召开, need require mandatory compulsory necessary 需 需要 必须 须 必需 要求 强制 必填, want
    wish 希望 想, plan schedule 计划 安排 预定, {CHANGING}, pin lock 锁定 固定, turn, install 安装 装, write
    develop implement 写 编写 开发 实现, build 构建, keep retain 保留, send 发 发送, cost price fee 费 费用
    价格, old 岁, field 字段, come, rate ratio 比例, directory folder 目录, target
"""
# Those that stand alone near the end are listed so that their characters are not read one by one.
_WORDS = """
    prefer preference 偏好 更喜欢 倾向, database db 数据库, cache 缓存, timestamp 时间戳, pool 池, coverage
    覆盖率, pagination paginate 分页, ticket 工单, layer 层, primary_key 主键, secret 机密, smoke smoker 抽烟
    吸烟, office 办公室, task job 任务, script 脚本, error 错误, alert 告警, monitor monitoring 监控,
    permission 权限, account 账号 账户, customer 客户, column 列名, table 表名, function 函数, package 包,
    template 模板, component 组件, page 页面, notification 通知, index 索引, transaction 事务, get_up gets_up
    wake wake_up wakes_up 起床, flight fly 航班, delete 删除 删掉 删, queue 队列, message 消息 信息, gateway
    网关, api endpoint interface 接口, log logging 日志, backup 备份, token 令牌, password 密码, session 会话,
    request 请求, order 订单, payment 支付, search 搜索 检索, report 报表, export 导出, import 导入, upload
    上传, download 下载, retry 重试, test 测试, merge 合并, commit 提交, push 推送, review 评审 审查, approval
    审批, meeting 会议, release 发布 发版, launch 上线, document doc documentation 文档, comment 注释, email
    mail 邮件, login log_in sign_in 登录, auth authentication authenticate 鉴权 认证, encrypt encryption 加密,
    compress compression 压缩, ram 内存, disk 硬盘 磁盘, cluster 集群, node 节点, replica 副本, instance 实例,
    thread 线程, connection connect 连接, certificate cert 证书, key 密钥, image picture photo 图片, reply
    answer respond response explanation return 回答 回复 响应 返回 解释, coffee 咖啡, tea 茶, beef 牛肉, pork
    猪肉, meat steak bacon 肉 牛排 羊肉 鸡肉, vegetarian vegan 吃素 素食, alcohol wine beer 酒 红酒 啤酒 白酒,
    teetotal, alone 独居 一个人住, cat 猫, dog 狗, child kid 孩子, company 公司, contract 合同, refund 退款,
    invoice 发票, debug 调试, offline 离线, 未来, 无线, 不同, 不过, 不错, 不断, 非洲, 无锡, 别人, 区别, 分别,
    性别, 识别, 类别, 别名, 一起, 一样, 一致, 一下, 唯一, 万一, 同一, 一旦, 三方, 零食, 百度, 四川, 中国,
    中心, 中间, 上午, 下午, 地址, 地点, 会员, 例会, 周会, 对象, 内容, 功能, 性能, 可能, 作用, 调用, 用例,
    用途, 信用, 在线, 行为, 因为, 作为, 开发者, 变量, 空调, 转账, 转发, 要不要, 是不是, 能不能, 怎么, 为什么,
    是否, 假如, 要是, 考虑, 建议, 也许, 比如, 例如, 这次, 暂时, 临时, 打算, for_now, these_days, any_more,
    ripped_out, 以后, 其实, 离职, 离开, 卖掉, this_time, just_once, access 访问
"""
_SINGLES = """
    port listen 端口 监听, timeout time_out 超时, default 默认, favourite favorite 最喜欢 最爱, name call 叫
    称呼 名字 名叫 命名 名称, owner own responsible maintainer maintain lead 负责 负责人, manager boss
    report_to 经理 领导 上司, work employ employer employee 员工 工作 上班 任职 就职, enrolled 读书 上学 就读,
    host deploy deployment 部署 托管, store save put live reside base 存 存储 存放 保存 放 住 居住 定居, cause
    reason root_cause 原因 根因, format formatter 格式 格式化, framework 框架, engine 引擎, level 级别, region
    区域, timezone time_zone 时区, encoding encode 编码, language 语言 母语, licence license licensed 许可证
    协议, editor ide 编辑器, branch 分支, address url domain 域名, path location 路径 位置, headquarters 总部,
    algorithm hash 算法, provider vendor 供应商, theme 主题, colour color 颜色, unit 单位, indent indentation
    缩进, birthday born 生日 出生, shell, laptop computer 电脑 笔记本, car 车, seat 座位, currency 货币,
    anniversary 纪念日, deadline due 截止, budget 预算, weigh weight 体重 重量, height 身高, hometown 老家
    家乡, rent 房租, salary 工资 月薪, expire expiry expiration ttl valid 到期 过期 有效 有效期, blood_type
    血型, phone 电话 手机号, occupation profession 职业
"""
_PLURALS = """
    support compatible 支持 兼容, speak 说, allergic allergy 过敏, depend dependency 依赖, play 玩 弹, learn
    study 学 学习, has have had 有 养 拥有, eat 吃, drink 喝, visit 去, read 读 看, buy purchase 买 购买,
    include contain 包含 包括, member 成员, know 认识 懂, available, add 新增 添加, fix 修复, provide offer
    expose 提供 开放, friend 朋友, allow permit 允许, hobby interest 爱好 兴趣, attend join 参加
"""
# Before the bar is one pole, and after it the other.
_POLES = """
    like love enjoy fond 喜欢 爱 喜爱 | dislike hate detest 讨厌 厌恶 反感, enable active activate turn_on
    switch_on turned_on switched_on 开启 启用 打开 激活 开着 | disable off 关 关着 inactive deactivate 关闭
    禁用 停用 关掉, need | optional unnecessary 可选 选填, public open-source open_source 公开 公有 开源 |
    closed-source proprietary 闭源 private 私有 私密 保密, brief short concise terse succinct 简洁 简短 简明
    精简 短 | detailed verbose lengthy long thorough 详细 详尽 冗长, ascending 升序 正序 | descending 降序
    倒序, synchronous synchronously sync 同步 | asynchronous asynchronously async 异步, before 前 之前 | after
    后 之后, automatic automatically auto generated 自动 | manual manually by_hand 手动 手工, approve accept
    批准 同意 接受 | reject decline deny refuse 否决 拒绝 驳回, pass succeed success 成功 | fail failure 失败,
    married 已婚 结婚 | single unmarried divorced 单身 未婚 离婚, true yes | false, sensitive | insensitive,
    safe secure 安全 | unsafe insecure 危险, writable read-write 可写 | read-only readonly 只读, stable 稳定 |
    unstable flaky, fast quick 快 | slow 慢, high 高 | low 低, early 早 | late 晚, 免费 | 收费 付费, formal
    正式 | informal casual 随意, mutable | immutable, stateful | stateless, visible show 显示 可见 | hidden
    hide invisible 隐藏, open | closed, support | unsupported, include | exclude 排除, available |
    unavailable, remote remotely 远程 | in-office on-site onsite 坐班, correct 正确 | incorrect wrong,
    resolved 解决 | unresolved
"""
# In these two, semicolons separate the sets, and bars the members of a set.
_SIDES = """
    production prod 生产 生产环境 线上 线上环境 正式环境 | staging 预发 预发环境 预发布 | development dev
    开发环境 | qa test_environment 测试环境 | local locally 本地 | sandbox 沙箱; minimum min at_least 最少
    至少 最低 最小 下限 不少于 不得少于 不低于 不得低于 不能低于 不能少于 以上 门槛 threshold or_newer
    or_later or_higher or_more | maximum max at_most up_to limit cap 最多 最大 最高 上限 不超过 不得超过
    不能超过 以内 限制; frontend front-end 前端 | backend back-end 后端; client 客户端 | server-side 服务端;
    ios | android 安卓 | web 网页 | desktop 桌面 | mobile 移动端; internal 内部 内网 | external 外部 外网;
    primary 主库 | secondary standby 从库 备库; weekday 工作日 | weekend 周末; morning 早上 早晨 | evening
    night 晚上 夜里; breakfast 早餐 早饭 | lunch 午餐 午饭 | dinner 晚餐 晚饭; summer 夏天 夏季 | winter 冬天
    冬季 | spring 春天 春季 | autumn 秋天 秋季; legacy 旧 旧版 | new 新 新版; admin administrator 管理员 |
    guest visitor 访客 游客 | viewer; input 输入 | output 输出; father dad 爸爸 父亲 | mother mom mum 妈妈
    母亲 | sister 姐姐 妹妹 | brother 哥哥 弟弟 | son 儿子 | daughter 女儿 | wife 妻子 老婆 | husband 丈夫
    老公 | parent 父母 爸妈 | grandmother grandma 奶奶 外婆 | grandfather grandpa 爷爷 外公 | girlfriend
    女朋友 | boyfriend 男朋友 | colleague coworker 同事 | roommate flatmate 室友 | neighbour neighbor 邻居 |
    cousin | aunt | uncle
"""
_CHOICES = """
    postgresql postgres | mysql | mariadb | sqlite | mongodb mongo | oracle | dynamodb | cassandra | tidb;
    celery | arq | rq | dramatiq | sidekiq; redis | memcached; kafka | rabbitmq | rocketmq | pulsar | sqs |
    nats; npm | yarn | pnpm | bun; pip | poetry | uv | conda | pipenv; maven | gradle | bazel; webpack | vite
    | rollup | esbuild; react | vue | angular | svelte; django | flask | fastapi | rails; pytest | unittest;
    jest | vitest | mocha; ruff | flake8 | pylint; eslint | biome; mypy | pyright; httpx | aiohttp | urllib3;
    axios | fetch; redux | zustand | mobx | pinia; tailwind | bootstrap | sass | styled-components; sphinx |
    mkdocs | docusaurus; markdown | restructuredtext | asciidoc; terraform | pulumi | cloudformation; nginx |
    caddy | traefik | haproxy; elasticsearch | opensearch | solr | meilisearch | typesense; sqlalchemy |
    prisma | typeorm | hibernate | mybatis; github | gitlab | bitbucket | gitee; jira | linear | trello |
    asana; confluence | notion | 飞书 | 钉钉 | 语雀; heroku | netlify | vercel | fly.io; s3 | minio | oss |
    gcs; bcrypt | argon2 | scrypt | pbkdf2; jwt | cookie; bash | zsh | fish | powershell; mit | gpl | bsd |
    apache-2.0; uuid | ulid | auto-increment auto-incrementing bigint 自增 | snowflake 雪花; integer int 整数
    | float 浮点 浮点数 | decimal; cursor 游标 | offset 偏移量; cycle bike 骑车 | bus 公交 | subway metro 地铁
    | train 火车 高铁 | 开车 | walk 走路 步行; singular 单数 | plural 复数; lowercase lower_case 小写 |
    uppercase upper_case 大写; single_quotes 单引号 | double_quotes 双引号; soft_delete 软删除 逻辑删除 |
    hard_delete 物理删除 硬删除; monolith 单体 | microservice 微服务; real 真实 | mock; euro 欧元 | dollar
    美元 | yuan 人民币; window 靠窗 | aisle 靠过道; nurse 护士 | teacher 老师 教师 | doctor 医生 | lawyer 律师
    | accountant 会计 | engineer programmer 工程师 程序员 | designer 设计师 | student 学生; beijing 北京 |
    shanghai 上海 | guangzhou 广州 | shenzhen 深圳 | hangzhou 杭州 | chengdu 成都 | nanjing 南京 | wuhan 武汉
    | london 伦敦 | paris 巴黎 | berlin 柏林 | tokyo 东京 | new_york 纽约; python | java | golang | rust |
    typescript | javascript | ruby | kotlin | php | c++ | c#; aws | gcp | azure | aliyun 阿里云 | 腾讯云 |
    华为云; jenkins | github_actions | gitlab_ci | circleci; rest restful | grpc | graphql | soap; json | xml
    | yaml | toml | protobuf; tab 制表符 | space 空格; vim neovim | helix | zed | sublime | emacs | vscode
    vs_code | intellij; linux | windows | macos mac; ubuntu | debian | centos | alpine; dark 深色 暗色 | light
    浅色 亮色; camelcase 驼峰 | snake_case 下划线 | kebab-case; squash | rebase; big-endian 大端 |
    little-endian 小端; utc | local_time 本地时间 | beijing_time 北京时间 东八区; tcp | udp; english 英文 英语
    | chinese mandarin 中文 汉语 | german 德语 | french 法语 | spanish 西班牙语 | japanese 日语 日文; red 红色
    | green 绿色 | blue 蓝色 | black 黑色 | white 白色 | yellow 黄色 | purple 紫色; left-handed 左撇子 |
    right-handed 右手; metric 公制 | imperial 英制; celsius 摄氏 | fahrenheit 华氏
"""


def _words(text: str) -> list[str]:
    return [word.replace("_", " ") for word in text.split()]


def word_set(text: str) -> frozenset[str]:
    return frozenset(_words(text))


def _senses() -> dict[str, Sense]:
    senses = dict.fromkeys(_words(_FILLERS), Sense(FILLER, ""))
    senses |= dict.fromkeys(_words(_NEGATIONS), Sense(NOT, "", is_negative=True))
    for role, table in (
        (LINK, _LINKS),
        (WEAK, _WEAK),
        (WORD, _WORDS),
        (SINGLE, _SINGLES),
        (PLURAL, _PLURALS),
    ):
        for words in map(_words, table.split(",")):
            senses |= dict.fromkeys(words, Sense(role, words[0]))
    for poles in _POLES.split(","):
        positive, negative = map(_words, poles.split("|"))
        sense = senses.get(positive[0], Sense(POLE, positive[0]))
        senses |= dict.fromkeys(positive, sense) | dict.fromkeys(negative, sense._replace(is_negative=True))
    for role, table in ((SIDE, _SIDES), (CHOICE, _CHOICES)):
        for family in table.split(";"):
            members = [_words(member) for member in family.split("|")]
            for words in members:
                senses |= dict.fromkeys(words, Sense(role, words[0], members[0][0]))
    return senses


SENSES = _senses()

# A number after one of these names a thing, and measures nothing.
LABELS = frozenset(
    _words(
        """
        # no. room ticket issue pr bug sprint step phase error case chapter table figure line shard slot rack
        第 工单 编号 错误码 尾号 单号 订单 订单号 步骤 阶段 房间
        """
    )
)
# Words that put a statement in the past, or on one particular day.
PAST = frozenset(_words("was were did had ago 刚 刚刚 刚才 完成"))
FORMERLY = frozenset(_words("used_to formerly previously originally 以前 曾经 曾 原来 原先 过去 此前"))
# The past tense of these tells how things are now.
CHANGES = frozenset({"change", "plan", "setting", "pin", "born", "decide", "use"})
# After one of these comes a case to which a statement is limited.
CONDITIONS = frozenset(_words("if when unless except during while 如果 若 除非 除了 期间 当"))
# A paraphrase drops these freely, although with another object each says something else.
LIGHT = frozenset({"has", "allow"})
# Weak as they are, these tell two things apart when they stand before the same word: "user service".
MODIFIERS = frozenset({"user", "data", "file", "code", "write", "build", "send"})
# With one of these, the order of the other words is what is being said.
ORDERINGS = frozenset({"prefer", "than", "比", "先"})
# After a day, one of these is part of the time: "Monday morning".
DAYPARTS = {
    word: number
    for number, words in enumerate(("morning 早上 上午", "afternoon 下午", "evening night 晚上"))
    for word in words.split()
}

BOUNDS = "minimum"  # the family of "at least" and "at most"
CITIES = "beijing"
PEOPLE = "father"  # the family of relatives and others round a person
TIMES_OF_DAY = word_set("morning breakfast")  # families
THINGS = word_set("app service server module project system user team file")  # weak, yet told apart
POSSIBLY = word_set("can could may 可 可以 能")
# The far end of these denies nothing, unless the other statement is on the same scale.
SCALES = word_set("brief ascending synchronous before fast high early formal automatic")
PROHIBITING = ("forbid", "prohibit", "ban", "disallow")
NO_OWNERS = word_set("it that there let today")  # although 's follows them
ADDITIONS = word_set("too also another 也 另外")
# The families of which a person or project has one, so that naming it says what is meant.
ONE_AT_A_TIME = word_set("nurse window left-handed metric celsius dark npm mit monolith")
# Each state rules out the things after it.
EXCLUSIONS = tuple(
    (word_set(state), word_set(things))
    for state, things in (
        ("vegetarian", "meat beef pork"),
        ("teetotal", "alcohol"),
        ("single 单身", "wife husband"),
    )
)
# With no "to" after them, these name a thing.
NOUNS_OF_CHANGE = {"迁移": "migrat", "升级": "upgrad", "更新": "updat"}
FIRST_PERSON = word_set("i i'm i've my 我")
THIRD_PERSON = word_set("he she his her he's she's 他 她")
CHANGES_TO = word_set(CHANGING_TO)
# The keys of words that people put round a statement, and that say nothing of its topic.
TALK = frozenset(
    map(
        stem,
        _words(
            """
            like has i'd i'm i've we've we're you're finish finally recently lately decide think find found
            notice know remember ensure sure forward going additionally firstly secondly however anyway well
            oh hey yes yeah great good thanks kinda try trying looking completely entirely successfully
            officially fully back down over away when longer instead rather than nowadays these_days any_more
            其实 follow adopt convention standard rule guideline thing one make let just manage point 完成
            以后 之 后 起 来 回 掉 好 下 按 每
            """
        ),
    )
)
# Before a noun, these pick no other thing: "my favourite editor" is "my editor".
QUALIFIERS = frozenset(map(stem, _words("favourite default main current usual whole entire")))
# What is taken out of one of these is taken out of the project.
WHOLE_PROJECT = word_set("pyproject.toml package.json requirements.txt go.mod cargo.toml depend stack")
AFFIXING = frozenset(map(stem, _words("name naming end prefix suffix 开 头 结 尾 前 缀 before after 以")))
# A person who does the first no longer does the second where they did.
LIFE_CHANGES = (
    (("move", "relocate", "搬"), ("live", "reside", "based", "住", "居住", "定居")),
    (("跳槽",), ("work", "工作", "上班", "任职")),
)
# These weak words, after a noun, name a part of it: "the database config".
PARTS = word_set("setting file code data directory")
_WITHDRAWING = word_set(WITHDRAWING)


def is_withdrawing(word: str) -> bool:
    forms = (word, word[:-1], word[:-2], word[:-3], word[:-3] + "e", word[:-4])
    is_inflected = word.endswith(("ed", "ing"))
    return not _WITHDRAWING.isdisjoint(forms if is_inflected else forms[:1])


def stand_ins(word: str) -> list[str]:
    """Return what an update may say in place of a word: the same in the other language, or another choice."""
    sense = SENSES.get(word) or SENSES.get(word.removesuffix("s"))
    if sense is None or sense.role not in (WORD, SINGLE, SIDE, CHOICE):
        return []
    if sense.role == CHOICE:
        return _groups()[CHOICE, sense.family]
    return [other for other in _groups()[sense.role, sense.key] if other.isascii() != word.isascii()]


@cache
def _groups() -> dict[tuple[str, str], list[str]]:
    groups = defaultdict(list)
    for word, sense in SENSES.items():
        groups[sense.role, sense.family if sense.role == CHOICE else sense.key].append(word)
    return groups
