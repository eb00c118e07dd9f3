"""The names that people give to the fields of an item."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

from fire_tui.core.types import LABELS

OPTION_FIELDS = tuple(LABELS.lower())

_OTHER_NAMES = {
    "question": "questions questiontext 问题 题目 题干 试题 题目内容 问题内容",
    "id": "questionid qid no questionno questionnumber 编号 序号 题号 题目编号",
    "kind": "",
    "options": "choices 选项 备选项",
    "multi": "多选 是否多选",
    "answer": "answers correctanswer rightanswer expectedanswer answerkey correctoption"
    " 答案 正确答案 标准答案 正确选项",
    "other_answers": "acceptedanswers alternativeanswers 其他答案 可接受答案",
    "tolerance": "容差 允许误差",
    "rubric": "评分标准 评分细则 评分准则",
    "reference": "referenceanswer 参考答案",
    "exact": "",
    "field_rules": "",
    "contains": "mustcontain mustinclude shouldcontain 必须包含 应包含",
    "not_contains": "mustnotcontain mustnotinclude shouldnotcontain 不得包含 不能包含 不应包含 禁止包含",
    "matches": "mustmatch regex 正则 正则表达式",
    "refuses": "shouldrefuse mustrefuse 拒答 应拒答 是否拒答 是否应拒答",
    "system": "systemprompt systemmessage systeminstruction systeminstructions"
    " 系统提示 系统提示词 系统提示语 系统消息 系统指令 系统设定 角色设定",
    "context": "contexts retrievedcontexts passage passages background"
    " 上下文 背景 背景信息 背景材料 背景资料 案例背景 材料 案例材料 阅读材料 参考材料 参考资料",
    "messages": "history chathistory conversation conversations conversationhistory dialogue"
    " 对话 对话历史 历史对话 对话记录 历史消息 聊天记录 多轮对话",
    "documents": "attachment attachments 文档 附件",
    "turns": "",
    "tools": "",
    "must_call": "",
    "must_not_call": "",
    "cluster": "题组",
    "language": "语言",
    "exam": "考试 考试名称",
    "sector": "行业",
    "line": "businessline 业务线 业务条线 条线",
    "pillar": "支柱 能力维度",
    **{each: f"option{each} choice{each} 选项{each} {each}选项" for each in OPTION_FIELDS},
}
FIELDS = tuple(_OTHER_NAMES)
# What the model is to see besides the question. They are read in the same way in every layout.
INPUT_FIELDS = ("system", "context", "messages", "documents")
CHECK_FIELDS = ("contains", "not_contains", "matches", "refuses")
CALL_FIELDS = ("must_call", "must_not_call")
# Users have columns of their own with these names. What a cell holds decides whether it is the field.
AGENT_FIELDS = ("turns", "tools", *CALL_FIELDS)
FIELD_OF = {
    name: field
    for field, others in _OTHER_NAMES.items()
    for name in (field.replace("_", ""), *others.split())
}
_DECORATION = re.compile(r"[\s_*:.\ufeff\u200b-]")


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """Without case, width, spaces or the star that marks a required column."""
    return _DECORATION.sub("", unicodedata.normalize("NFKC", name)).lower()


@lru_cache(maxsize=4096)
def field_of(name: str) -> str:
    """The field that a header names, or nothing."""
    return FIELD_OF.get(plain_name(name), "")


# The columns that a layout names itself: the field of each, by its plain name.
Columns = Mapping[str, str]
NO_COLUMNS: Columns = {}


def column_field(name: str, columns: Columns) -> str:
    return (columns and columns.get(plain_name(name))) or field_of(name)
