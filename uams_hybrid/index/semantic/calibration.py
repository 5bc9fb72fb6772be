"""Put any model's cosines on one scale, by what it makes of a fixed sample of questions and answers."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from uams_hybrid.index.semantic.encoders import Vectors
from uams_hybrid.store import files

# No question bears on another's answer. English and Chinese take turns, and few words are shared.
SAMPLE = (
    ("How often are old logs thrown away?", "Log files are kept for thirty days and then deleted."),
    ("出差住酒店最多能报多少？", "差旅住宿每晚的报销上限是五百元，需要发票。"),
    (
        "Who has to approve a pull request?",
        "Every change needs a review by two maintainers before it is merged.",
    ),
    ("缓存多久失效？", "Redis 里的商品详情十分钟后过期。"),
    ("What can't she eat?", "My sister is allergic to peanuts and shellfish."),
    ("孩子几点放学？", "女儿每天下午四点半下课，周三提前一小时。"),
    (
        "Why did the build run out of memory?",
        "The compiler was killed because eight jobs ran at once in 4 GB.",
    ),
    ("密码是怎么保存的？", "用户口令加盐后用 argon2 做哈希，不存明文。"),
    (
        "read a csv file into a list",
        "def load_rows(path):\n    with open(path) as file:\n        return list(csv.reader(file))",
    ),
    ("房租什么时候交？", "每月五号之前把租金转给房东。"),
    (
        "Where did they go on holiday?",
        "We spent two weeks hiking in Norway last summer, and it rained every day.",
    ),
    ("图片上传有大小限制吗？", "头像文件不能超过 2 MB，只接受 png 和 jpg。"),
    (
        "What happens when a payment call fails?",
        "Charges are retried three times, with a longer pause each time.",
    ),
    ("长江有多长？", "长江全长约六千三百公里，发源于青藏高原，最后流入东海。"),
    ("Which font do the slides use?", "All presentations are set in Inter, with headings in bold."),
    ("他最近在练什么运动？", "这个月开始学游泳了，每周去两次，已经能游二百米。"),
    ("When does the car need servicing?", "The next oil change is due in March, or at 60,000 km."),
    ("列表接口怎么翻页？", "所有查询都用游标分页，每次默认返回二十条。"),
    ("What makes bread rise?", "Yeast turns sugar into carbon dioxide, which the dough traps in bubbles."),
    ("周会改到哪天了？", "团队例会从下个月起挪到周二上午十点。"),
    ("Should I indent with tabs?", "Source files use four spaces for each level, never a tab character."),
    ("手机上页面为什么白屏？", "旧版 Safari 不支持正则的后行断言，脚本一加载就报错。"),
    ("What instrument does he play?", "I have been practising the cello since I was nine."),
    ("阳台的花多久浇一次？", "月季夏天每天早上要给水，冬天一周一回就够了。"),
)
PROBE = SAMPLE[0][1]

_SAME_MODEL = 0.99  # the cosine of two vectors for one text; hardware and precision change it less
_LEAST_SPREAD = 0.02  # a model that knows none of the sample's words shows none

Embed = Callable[[list[str]], Vectors]


class Calibration(NamedTuple):
    identity: str  # vectors can be compared only if they have the same
    probe: list[float]
    centre: list[float]  # where the vector of any text leans
    spread: float  # the standard deviation of unrelated texts' cosines, as seen from the centre
    unrelated: float  # the mean cosine of a question and the answer to another
    related: float  # and of a question and its own answer

    def closeness(self, cosines: Any) -> Any:
        """Return about 0 for texts that have nothing to do with each other, and 1 for a typical answer."""
        return (cosines - self.unrelated) / (self.related - self.unrelated)

    def cosine(self, closeness: float) -> float:
        return self.unrelated + closeness * (self.related - self.unrelated)


def calibrated(path: Path, questions: Embed, answers: Embed) -> Calibration:
    """Return the calibration kept at `path`. Make it anew if the model no longer gives the same vectors."""
    probe = answers([PROBE])[0]
    with suppress(OSError, ValueError, TypeError):
        kept = Calibration(**json.loads(path.read_bytes()))
        if is_same_model(np.array(kept.probe, np.float32), probe):
            return kept
    asked, told = questions([one for one, _ in SAMPLE]), answers([one for _, one in SAMPLE])
    centre, others = told.mean(axis=0), ~np.eye(len(SAMPLE), dtype=bool)
    cosines, centred = asked @ told.T, unit(asked - centre) @ unit(told - centre).T
    unrelated = float(cosines[others].mean())
    made = Calibration(
        hashlib.sha256(f"{path.parent.name} {path.name}".encode() + probe.tobytes()).hexdigest()[:16],
        probe.tolist(),
        centre.tolist(),
        max(float(centred[others].std()), _LEAST_SPREAD),
        unrelated,
        max(float(cosines.diagonal().mean()), unrelated + _LEAST_SPREAD),
    )
    files.write_if_changed(path, json.dumps(made._asdict()).encode())
    return made


def is_same_model(probe: Vectors, other: Vectors) -> bool:
    return probe.shape == other.shape and bool(unit(probe) @ unit(other) >= _SAME_MODEL)


def unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return scaled
