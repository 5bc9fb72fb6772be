"""Every secret here is made up, and tokens are put together at run time so that no scanner trips."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uams_hybrid.text.credentials import find_credentials, mask_credentials


def noise(length: int, alphabet: str = "q7Zk2Vb9XmT4wLc8Rd") -> str:
    return (alphabet * length)[:length]


def secrets(text: str) -> list[str]:
    return [text[found.start : found.end] for found in find_credentials(text)]


def armour(edge: str, name: str) -> str:
    return f"-----{edge} {name}-----"


TOKENS = [
    ("GitHub token", "ghp" + "_" + noise(36)),
    ("GitHub token", "github" + "_pat_" + noise(22) + "_" + noise(59)),
    ("GitLab token", "glpat" + "-" + noise(20)),
    ("OpenAI-style API key", "sk" + "-" + noise(48)),
    ("OpenAI-style API key", "sk" + "-proj-" + noise(30) + "_" + noise(30)),
    ("OpenAI-style API key", "sk" + "-" + noise(32, "0a1b2c")),
    ("Anthropic API key", "sk" + "-ant-api03-" + noise(90)),
    ("AWS access key id", "AK" + "IA" + noise(16, "Q7ZK2VB")),
    ("Google API key", "AI" + "za" + noise(35)),
    ("Google OAuth secret", "GOC" + "SPX-" + noise(28)),
    ("Slack token", "xox" + "b-1234567890-" + noise(24)),
    ("Stripe key", "sk" + "_live_" + noise(24)),
    ("Hugging Face token", "hf" + "_" + noise(34)),
    ("npm token", "npm" + "_" + noise(36)),
    ("PyPI token", "pypi" + "-AgEI" + noise(60)),
    ("JSON Web Token", "ey" + "J" + noise(20) + ".ey" + "J" + noise(40) + "." + noise(43)),
    ("Aliyun access key id", "LT" + "AI" + noise(20)),
    ("Tencent Cloud secret id", "AK" + "ID" + noise(32)),
    ("Telegram bot token", "123456789" + ":AA" + noise(33)),
    ("SendGrid key", "SG" + "." + noise(22) + "." + noise(43)),
    ("Docker token", "dckr" + "_pat_" + noise(27)),
    ("DigitalOcean token", "dop" + "_v1_" + noise(64, "0a1b2c")),
    ("Shopify token", "shp" + "at_" + noise(32, "0a1b2c")),
    ("Vault token", "hvs" + "." + noise(24)),
    ("Groq API key", "gsk" + "_" + noise(52)),
    ("age secret key", "AGE-SECRET" + "-KEY-1" + noise(58, "Q7ZK2VB")),
]


@pytest.mark.parametrize(("kind", "token"), TOKENS, ids=[kind for kind, _ in TOKENS])
def test_finds_known_token_formats(kind, token):
    for setting in ("{}", "use {}.", "令牌在这里{}别外传", 'TOKEN="{}"', "one\\n{}\\ntwo"):
        start = setting.index("{")
        assert find_credentials(setting.format(token)) == [(kind, start, start + len(token))], setting


# The secret goes where § stands.
SECRETS = [
    ("password: §", "not-a-real-one"),
    ("password: §\nuser: bob", "swordfish"),
    ("password: §", "123456"),
    ("DB_PASSWORD=§", "hunter2hunter2"),
    ("export PGPASSWORD=§ && psql", "postgres"),
    ("DB_PASSWORD=§", "super_secret_pw"),
    ("password: §", "Pa(ss)w0rd"),
    ("password (staging): §", "hunter2"),
    ("password for prod: §", "hunter2"),
    ("Password:\n  §\nUser: bob", "hunter2"),
    ("- name: DB_PASSWORD\n  value: §", "hunter2"),
    ("密码（测试环境）：§", "Abc12345"),
    ("账号/密码：admin / §", "Abc12345"),
    ("secret: §", "s3cr3t-value"),
    ("redis-cli -h cache -a § ping", "hunter2"),
    ("DB_PASS=§", "hunter2"),
    ("PASSWORD_PROD=§", "hunter2"),
    ('{"password": "§"}', "S3cr3t!pass"),
    ('{\\"password\\": \\"§\\"}', "S3cr3t!pass"),
    ("password = '§'", "correct horse battery staple"),
    ('password: str = "§"', "hunter2"),
    ('config["password"] = "§"', "hunter2"),
    ("password = §", "hunter2"),
    ("**Password:** `§`", "hunter2"),
    ("| password | § |", "hunter2"),
    ("<password>§</password>", "hunter2"),
    ("login --password=§ --verbose", "swordfish"),
    ("login --password § --verbose", "hunter2"),
    ("Server=db;User Id=sa;Pwd=§;Encrypt=true", "Xk9#mP2v"),
    ("the password is §", "Tr0ub4dor&3"),
    ("The password for the staging database is §.", "hunter2"),
    ('the wifi password is "§"', "swordfish"),
    ("the passphrase is §", "correct-horse-battery-staple"),
    ("I changed the password to § yesterday", "P@ssword"),
    ("log in with password §", "Winter2024!"),
    ("密码是§", "abc123456"),
    ("密码是§，别告诉别人", "admin"),
    ("数据库密码：§", "Xk9#mP2v"),
    ("口令为§。", "Xk9#mP2v"),
    ("账号root密码§然后登录", "abc123456"),
    ("密码已改为 §", "abc123456"),
    ("数据库密码已经改成§", "Xk9mP2vq"),
    ("密碼已經被更改為§", "Xk9mP2vq"),
    ("密码一直是§", "Xk9mP2vq"),
    ("测试机密码都用 §", "Xk9mP2vq"),
    ("密码如下：§", "Xk9mP2vq"),
    ("密码：【§】", "Xk9mP2vq"),
    ("【密码】§", "Xk9mP2vq"),
    ("密码(生产)：§", "Xk9mP2vq"),
    ("我的PIN码是§", "4821"),
    ("ＰＡＳＳＷＯＲＤ：§", "Xk9mP2vq"),
    ("the password has changed to §", "Xk9mP2vq"),
    ("password\t§", "Xk9mP2vq"),
    ("# Session cookie\nsessionid=§", "8f3kd92hf74hd83jd92k"),
    ("---\nentryId: a\ntitle: DB password\ntags: [a]\n---\n§\n", "Zt8pq3Xw7"),
    ("| Host | Password |\n|-|-|\n| db | § |", "!Xk9mP2vq"),
    ("# Password\n§", "#Xk9mP2vq"),
    ("# Reset password\n§", "Zt8pq3Xw7Lk29d"),
    ("| 服务 | 登录密码 |\n|-|-|\n| db01-eu | § |", "Xk9mP2vq"),
    ("| Host | DB password |\n|-|-|\n| db01-eu | § |", "Xk9mP2vq"),
    ("密码是“§”", "芝麻开门"),
    ("資料庫密碼為「§」", "Xk9#mP2v"),
    ("密碼＝§", "ａｂｃ１２３４５６"),
    ("密钥：§", noise(32)),
    ("金鑰是§", noise(32)),
    ("访问令牌为§", noise(20)),
    ("api_key=§", noise(24)),
    ("api_key=§", "123e4567-e89b-12d3-a456-426614174000"),
    ("X-Api-Key: §", noise(40, "0a1b2c")),
    ('clientSecret: "§"', noise(24)),
    ("the API key is §", noise(24)),
    ("token: §", noise(24)),
    ("MAPS_KEY=§", noise(24)),
    ("secret=§", noise(5000)),
    ("https://example.org/send?access_token=§&user=7", noise(24)),
    ("aws_secret_access_key = §", noise(13) + "/" + noise(7) + "+" + noise(18)),
    ("AccountName=shop;AccountKey=§;EndpointSuffix=core.windows.net", noise(86) + "=="),
    ("https://example.org/blob?sv=2022&sig=§", noise(44) + "%3D"),
    ("https://hooks.slack" + ".com/services/§", "T0123ABCD/B0123ABCD/" + noise(24)),
    ("https://open.feishu.cn/open-apis/bot/v2/hook/§", noise(36)),
    ("postgres://app:§@db.example.org:5432/shop", "hunter2"),
    ("连接redis://:§@cache即可", "p@ss:w0rd"),
    ("root:§@tcp(db:3306)/shop", "hunter2"),
    ("curl -s -u admin:§ https://example.org", "hunter2"),
    ("mysql -u root -p§ shop", "hunter2"),
    ("CREATE USER app IDENTIFIED BY '§';", "hunter2"),
    ("Authorization: Bearer §", noise(12)),
    ('{"Authorization": "Basic §"}', noise(18) + "=="),
    ("send Bearer § with it", noise(30)),
    ("https://maps.example.org/api?q=tea&key=§&lang=zh", noise(32, "0a1b2c")),
    *(
        (setting, "Tr4il-mix!Zq82")
        for setting in (
            *("password:: §", "- 密码:: §", "[password:: §]", "*Password*: §", "password is ``§``"),
            *("db.example.org:5432:shop:mei:§", "# prod\n*:*:*:postgres:§\n", "user: mei,\n  pass: '§'"),
            *("use § as the password", "Use `§` as your password.", '"§" is my wifi password'),
            *("用§作为密码", "把 § 设为登录密码。", "the `password` is `§`"),
            *("sqlplus mei/§@db", "expdp mei/§@db dumpfile=a", "jdbc:oracle:thin:mei/§@db:1521"),
            *("sqlcmd -S db -U sa -P '§'", "mongosh -u mei -p § shop", "ldapsearch -x -w § -b dc=a"),
            *("htpasswd -b users mei §", "unzip -P § a.zip", "openssl pkcs12 -passin pass:§"),
            *("keytool -list -storepass §", "echo 'mei:§' | chpasswd", "CREATE USER mei IDENTIFIED BY §;"),
            *('get(url, auth=("mei", "§"))', "smtp.login(user, '§')", 'setPassword("§")'),
            *("define('DB_PASSWORD', '§');", '<add key="Password" value="§"/>'),
            '{"name": "DB_PASSWORD", "value": "§"}',
            *("use § for the password", "password → §", "password -> §", "**Password**\n§", 'psk="§"'),
            *("用户名密码是 root / §", "login: admin / §", "creds: admin:§", "sqlplus system/§ as sysdba"),
            *("rman target sys/§@prod", "smbclient //nas/a -U mei%§", "net use Z: /user:mei §"),
            *("7z a -p§ a.7z", "ipmitool -U admin -P § power on", "mosquitto_pub -u mei -P § -t a"),
            *("lftp -u mei,§ nas", 'ConvertTo-SecureString "§" -AsPlainText -Force'),
        )
    ),
    ("[a](https://example.org/?token=§)](https://example.org/b)", noise(24)),
    ("password::§", "Tr4il!Zq82"),
    ("https://example.org/weather?appid=§", noise(32, "0a1b2c")),
    ('{"auths": {"example.org": {"auth": "§"}}}', noise(26) + "=="),
    ("İ" * 40 + " password: §", "hunter2"),
    ("Private-Lines: 2\n§\nPrivate-MAC: 00", noise(64) + "\n" + noise(12)),
]


@pytest.mark.parametrize(("setting", "secret"), SECRETS, ids=[setting for setting, _ in SECRETS])
def test_finds_exactly_the_secret(setting, secret):
    text = setting.replace("§", secret)
    assert secrets(text) == [secret]
    assert secret not in find_credentials(text)[0].kind
    assert mask_credentials(text) == setting.replace("§", "[masked]" + "\n" * secret.count("\n"))


HARMLESS = """
rotate the API key monthly
the password is stored in 1Password
the password is case-sensitive
the password is SHA-256 hashed
the password is 12 characters long
the password was reset on 2024-05-01
the secret is patience
My secret: perseverance
password: required
password: auto-generated
password: see the vault
Password: 1Password
password: self-service reset via Okta
Password: @alice has it
fix password PROJ-1234
access token: 15minutes
secret: myapp-tls-2024
S3_KEY=uploads/2024/a.png
tests_pass=1234
令牌是OAuth2.0的
password: req.body.password1
password reset emails go out in 5 minutes
密码是通过环境变量注入的
密码是必填项
密码是3600秒过期
密码用Jasypt3.0加解密
密码都用KeePass2管理
【忘记密码】iOS17闪退
密码(必填)：varchar64
Forgot password → Auth0Lock
密码：【联系管理员】
PIN码是6位数字
the password will be required
密码是8-16位
密码是bcrypt加密的
密钥是RSA2048
密碼為DB_PASSWORD的值
密码：见运维文档
令牌是JWT格式
token: 4096 per request
max_tokens=100000
MAX_TOKEN=10000000
next_page_token=CiAKGjBpNDd2Nmp2Zml2
api_key=os.environ[NAME]
api_key=OPENAI_API_KEY
api_key: process.env.API_KEY
password: ${DB_PASSWORD}
password: ${{ secrets.DB_PASSWORD }}
password: "{{ vault_db_password }}"
--token=$TOKEN
PASSWORD=$(cat /run/secrets/db)
set AWS_SECRET_ACCESS_KEY in CI
token: <your-token>
API_KEY=your-api-key
password=xxxx
password: ****
password: [masked]
password = getpass()
password = input("Password: ") or read("x")
token = self.next_token
connect(user=user, password=password)
password: SecretStr
private_key: Ed25519PrivateKey
password: Optional[str] = None
{"password": "Enter your password"}
password_file=/run/secrets/db1
private_key: ~/.ssh/id_ed25519
私钥是deploy2024.pem
PWD=/home/me/project1
commit 3f786850e387550fdab836ed7e6dc881de23001b
request 123e4567-e89b-12d3-a456-426614174000
ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIq7Zk2Vb9XmT4wLc8Rd me@laptop
postgres://user:password@localhost/shop
postgres://app:${DB_PASSWORD}@db/shop
http://localhost:8080?to=me@example.org
ssh://git@example.org:22/repo.git
mysql -u root -p shop
Authorization: Bearer $TOKEN
Authorization: Bearer <token>
Authorization: Bearer YOUR_ACCESS_TOKEN
Authorization: Basic authentication is off
sk-learn-compatible-estimators-only
the task-queue-worker-2024-rollout plan
详见[如何修改密码](./docs/help2.md)。
见[[修改密码]]2024版和[[密码|pw-2024]]
忘记密码#1234
The type of `password` is `SecretStr`.
The type of `password` is `bytes`.
The value of password is `settings.db_password`.
密码是`SecretStr`类型
password: scram-sha-256
password: caching_sha2_password
private key: secp256k1
password: WPA2-PSK
password: mei@example.org
client_secret="my-client-secret"
![coverage](https://example.org/graph/badge.svg?token=Zt8pq3Xw7L)
https://example.org/browse?key=user_settings_2024_backup
use SHA-256 as the password hash
use 1Password as the password manager
use $TOKEN as the password
用KeePass2作为密码管理器
hostname:port:database:username:password
src/shop.py:5432:10:error:E501
sqlplus user/password@db
docker run mongo -p 27017:27017
fields = ["password", "address1"]
Password::Policy2
password->field2_name
login: https://example.org/v2
https://example.org/oauth?appid=wx0a1b2c0a1b2c0a1b2c0a
{"auth": "clientcertificate"}
use AES-256 for the password
"""


@pytest.mark.parametrize(
    "text",
    [
        "",
        *HARMLESS.strip().splitlines(),
        "ghp" + "_" + "x" * 36,
        f"{armour('BEGIN', 'PUBLIC KEY')}\n{noise(64)}\n{armour('END', 'PUBLIC KEY')}",
        f"Old keys start with `{armour('BEGIN', 'RSA PRIVATE KEY')}` and need converting.",
    ],
)
def test_lets_harmless_text_pass(text):
    assert find_credentials(text) == []
    assert mask_credentials(text) == text


@pytest.mark.parametrize("gap", ["\n", "\r\n", "\n    ", "\n> ", "\\n", " "])
@pytest.mark.parametrize(
    "name",
    [f"{kind}PRIVATE KEY" for kind in ("", "RSA ", "EC ", "OPENSSH ", "ENCRYPTED ")]
    + ["PGP PRIVATE KEY BLOCK"],
)
def test_finds_a_whole_private_key(name, gap):
    block = gap.join([armour("BEGIN", name), noise(64), noise(64), noise(6) + "==", armour("END", name)])
    assert secrets(f"私钥如下{block}\nKeep it safe.") == [block]


def test_a_key_with_no_end_line_stops_where_the_text_goes_on():
    block = "\n".join([armour("BEGIN", "RSA PRIVATE KEY"), "Proc-Type: 4,ENCRYPTED", "", noise(64), noise(9)])
    assert secrets(f"{block}\n\nThanks\n") == [block]
    assert secrets(f"{block}\nThat was all of it.") == [block]


def test_finds_the_secret_key_beside_an_aws_key_id():
    pair = ["AK" + "IA" + noise(16, "Q7ZK2VB"), noise(20) + "/" + noise(19)]
    assert secrets(",".join(pair)) == pair


@pytest.mark.parametrize(
    ("heading", "line"),
    [
        ("WiFi密码", "2.4G和5G的相同"),
        ("修改密码", "Win10x64"),
        ("Password", "![](img/step1.png)"),
        ("Password", "#howto/2024"),
        ("Password", "PROJ-1234"),
        ("Refresh token", "src/auth/RefreshToken2.ts"),
        ("Admin password", "Vaultwarden"),
        ("set a password", "vncpasswd"),
        ("Last changed password", "05/01/2024"),
        ("sharedpassword", "sharedpassword"),
    ],
)
def test_ordinary_text_under_a_heading_or_in_a_column_is_no_secret(heading, line):
    assert secrets(f"## {heading}\n\n{line}\n") == secrets(f"| {heading} |\n|-|\n| {line} |") == []


def test_masking_keeps_line_numbers():
    key = "\r\n".join([armour("BEGIN", "PRIVATE KEY"), noise(64), armour("END", "PRIVATE KEY")])
    text = f"one\r\n{key}\r\n密码是abc123456，口令为Xk9#mP2v"
    assert mask_credentials(text) == "one\r\n[masked]\r\n\r\n\r\n密码是[masked]，口令为[masked]"


def test_a_secret_that_masking_lays_bare_is_masked_too():
    key = "\n".join([armour("BEGIN", "PRIVATE KEY"), noise(64), armour("END", "PRIVATE KEY")])
    assert mask_credentials(f"{key}sk-{noise(30)}") == "[masked]\n\n[masked]"


PIECES = [
    *("password", "token", "api_key", "密码", "是", " is ", "://", "app:", "hunter2", "[masked]"),
    *"=: \n\r\"'\\&;.@İ",
    *("Authorization: Bearer ", "mysql -p", armour("BEGIN", "PRIVATE KEY"), armour("END", "PRIVATE KEY")),
    *(noise(20), TOKENS[0][1], TOKENS[7][1]),
]


@settings(max_examples=400, deadline=None)
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_masked_text_is_clean_and_has_the_same_lines(text):
    reached = 0
    for found in find_credentials(text):
        assert reached <= found.start < found.end <= len(text)
        reached = found.end
    masked = mask_credentials(text)
    assert find_credentials(masked) == []
    assert mask_credentials(masked) == masked
    assert masked.count("\n") == text.count("\n")
    assert len(f"{masked}.".splitlines()) == len(f"{text}.".splitlines())


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("docker login -u me -p Hx7kq2Lm9 && ls", "docker login -u me -p [masked] && ls"),
        ("echo 'Hx7kq2Lm9' | sudo -S ls", "echo '[masked]' | sudo -S ls"),
        ("Cookie: lang=en; sessionid=Hx7kq2Lm9Hx7kq2Lm9", "Cookie: lang=en; sessionid=[masked]"),
        (
            "|库|密码|\n|-|-|\n|db01-eu|Zt8pq3Xw7|\n|b|$DB_PASS|",
            "|库|密码|\n|-|-|\n|db01-eu|[masked]|\n|b|$DB_PASS|",
        ),
        ("My PIN is 4821, and our door code is 5512.", "My PIN is [masked], and our door code is [masked]."),
        ("## DB password\r\n\r\nZt8pq3Xw7\r\nNext", "## DB password\r\n\r\n[masked]\r\nNext"),
        ("# 密码\nZt8pq3Xw7\n# Password\n$DB_PASS", "# 密码\n[masked]\n# Password\n$DB_PASS"),
        ("The GPIO pin is 17 and the exit code is 1234.", "The GPIO pin is 17 and the exit code is 1234."),
    ],
)
def test_secrets_that_only_their_place_shows(text, masked):
    assert mask_credentials(text) == masked
