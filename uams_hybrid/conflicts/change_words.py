"""The words that announce a change. English ones are in their base form, and `_` stands for a space."""

# These lead to a new value: "moved to", 调到.
CHANGING = """
    change switch move migrate update upgrade downgrade raise increase reduce decrease lower bump extend
    shorten postpone reschedule relocate rename replace swap convert rewrite revise improve transfer cut grow
    rise push_back 改 调 调整 修改 切换 迁移 升级 降级 搬 搬家 换 更换 替换 迁 切 挪 转 更新 延长 延期 推迟
    提前 提高 提升 降低 降 升 涨 增加 减少 缩短 扩容 改名 放宽 跳槽
"""
# These are a verb of change and its "to" in one.
CHANGING_TO = "改成 改为 换成 换为 变成 变为 改用 换用 改由"
# These take something away.
WITHDRAWING = """
    remove delete drop abandon retire ditch scrap quit stop cancel uninstall decommission discontinue
    deprecate no_longer give_up gave_up rid_of 不再 不要了 不用了 删除 删掉 删 去掉 移除 弃用 废弃 取消
    下线 放弃 停止 卸载 戒 作废 砍掉
"""
# These set the present against the past.
NOWADAYS = "now nowadays these_days actually instead 现在 如今 以后 其实"
# These take something away, and yet deny nothing where they mean something else: "the left pane".
LEAVING = "left sold gone ripped_out 离职 离开 卖掉"
