"""Publishers' files: pinned, and found in the user's folder, in the cache or by download."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from fire_tui.core.errors import InputError
from fire_tui.core.protocols import SuiteContext
from fire_tui.core.text import one_line
from fire_tui.net.download import HUB, RemoteFile, cache_dir
from fire_tui.suites.formats.files import unreadable

if TYPE_CHECKING:
    import ast

_GITHUB = "https://raw.githubusercontent.com"
_FIRE = f"{_GITHUB}/FIRE-Bench/FIRE-Bench/2ac9034c22f0717365121f2ef01f87f6bd425f2f"
_CFLUE = f"{_GITHUB}/aliyun/cflue/ff28c38f9618b51b6747f275b09d24c14fe58509"

FIRE_EXAM_FILE = RemoteFile(
    f"{_FIRE}/dataset/FIRE/FIRE.json", "blob:3add6bbb148f72a0e4e20ed96053bbcf2493c288"
)
FIRE_SCENE_FILE = RemoteFile(
    f"{_FIRE}/dataset/FIRE_SCENE/principle/scene_principle.release.jsonl",
    "blob:86f810270effc2bc80996d43f6dc9f813423386c",
)
FIRE_RM_PROMPT_FILE = RemoteFile(
    f"{_FIRE}/dataset/FIRE_SCENE/prompt.py", "blob:3949806251c566f9234b47b60089318c9ffeda5c"
)
FIRE_SETTINGS_FILE = RemoteFile(
    f"{_FIRE}/config/datasets.yaml", "blob:03ef6058374c3a7a3238207650ee4633e935fb75"
)
CFLUE_FILE = RemoteFile(
    f"{_CFLUE}/data/knowledge/knowledge.json", "blob:6bd5b644ab2a09d4dd5ac3993a03a8dcea09a7d4"
)
FINQA_FILE = RemoteFile(
    f"{_GITHUB}/czyssrs/FinQA/0f16e2867befa6840783e58be38c9efb9229d742/dataset/test.json",
    "blob:59958c7c3bb3b21f4dff6bc912a0fe0ae710aee0",
)
MATH_500_FILE = RemoteFile(
    f"{HUB}/datasets/HuggingFaceH4/MATH-500/resolve/6e4ed1a2a79af7d8630a6b768ec859cb5af4d3be/test.jsonl",
    "sha256:35dc41080a3680858b27fa7e0533d2d547825316fc5dafe5d316f4ccc5a06132",
)
GPQA_DIAMOND_FILE = RemoteFile(
    f"{HUB}/datasets/Idavidrein/gpqa/resolve/633f5ee89ab8ad4522a9f850766b73f62147ffdd/gpqa_diamond.csv",
    "sha256:41d1213cd7a4998605a26c2798500652572007161b3a92817ba46b35befcd305",
)
_GATED = (GPQA_DIAMOND_FILE,)

FIRE_EXAM_PROMPT_FILE = RemoteFile(
    f"{_GITHUB}/FIRE-Bench/FIRE-Bench/8f5d90776a8a4ae51a16276c74f85c72d25a422c"
    "/src/core/evaluator/fire_evaluator.py",
    "blob:016728c9e93ce06a4e1b6144b3a0ef20419f74dc",
)
CFLUE_PROMPT_FILE = RemoteFile(
    f"{_GITHUB}/aliyun/cflue/ba87d12cd42ca60a8b1288a5471543f865d3fb13/utils/format_example.py",
    "blob:089974c549287122a8c72edeceaae8b36b9ede85",
)
_EVALSCOPE = f"{_GITHUB}/modelscope/evalscope/v0.14.0/evalscope/benchmarks"
MATH_500_PROMPT_FILE = RemoteFile(
    f"{_EVALSCOPE}/math_500/math_500_adapter.py",
    "sha256:481d9e6f867b0d35dda6daa2ac4a1cb6a4dd0cb12edbcb3b6cb78200c066005a",
)
GPQA_PROMPT_FILE = RemoteFile(
    f"{_EVALSCOPE}/gpqa/gpqa_adapter.py",
    "sha256:501dbcec3b676e44905d9b1b45e149aa6411c1ba3aef60d309e5d78a547ff957",
)
FINANCEBENCH_FILE = RemoteFile(
    f"{_GITHUB}/patronus-ai/financebench/cc39aeb4afdf33909ee1412188bf89035950c2eb"
    "/data/financebench_open_source.jsonl",
    "sha256:a5a2aa673e573e55675fc3c0f9aa38c1cf59d2abc91edb077534f71f10a71877",
)
TAT_QA_FILE = RemoteFile(
    f"{_GITHUB}/NExTplusplus/TAT-QA/870accc41953dcde885aabeb963d94aabdc0fbc3"
    "/dataset_raw/tatqa_dataset_test_gold.json",
    "sha256:c4d08418359c1d76468dec420ee748a37f48c06b63cb8ec2766f19d5d314b597",
)


class RemoteFolder(Struct, frozen=True):
    """A suite in several files."""

    url: str
    sha256: dict[str, str]  # by the file's name
    name: str = ""  # under the suite's own folder
    demos: "RemoteFolder | None" = None

    @property
    def files(self) -> list[RemoteFile]:
        return [RemoteFile(f"{self.url}/{name}", f"sha256:{digest}") for name, digest in self.sha256.items()]

    def held_in(self, digests: Mapping[Path, str]) -> list[str]:
        """The names of those that are among these files. None of them, if any file is something else."""
        is_true = all(self.sha256.get(file.name) == digest for file, digest in digests.items())
        return sorted({file.name for file in digests}) if is_true else []

    def is_in(self, folder: Path) -> bool:
        return all((folder / name).exists() for name in self.sha256)


FINANCE_REASONING_FILES = RemoteFolder(
    f"{_GITHUB}/BUPT-Reasoning-Lab/FinanceReasoning/b0fe6455396f831955e4eb988472b4a563403bc5"
    "/data/FinanceReasoning",
    {
        "easy.json": "53890ee130f33759cf53cc71943248671e27e6035e75e4234373587784e56dd9",
        "hard.json": "ca8c055ef104176131da2e0f533897350cde3b93c4754575b09c7c7fbd046d9f",
        "medium.json": "98098f9b54c0a8c6192b3f3f8b7afe514b0fef2b0972ff0fe63ff43202c20e22",
    },
)
_FINANCEIQ = f"{_GITHUB}/Duxiaoman-DI/XuanYuan/d12168b4e531b630d289e619c1b0dc121514f9c4/FinanceIQ/data"
_FINANCEIQ_DEMOS = RemoteFolder(
    f"{_FINANCEIQ}/dev",
    {
        "保险从业资格CICE.csv": "eae3cb3db2b6ebca63bdb35498f8b907bd21645c0d874f61936957b20fff84a6",
        "基金从业资格.csv": "320f72b67df1ce3718409a78e2fb7a61e2a12edbad21bf97885d9031fea068d3",
        "期货从业资格.csv": "22c8d38879ef4a31c85434edc71406c3570757341e5c9762e9b4472f43b71513",
        "注册会计师（CPA）.csv": "794b83ec6fdd05ec5fc849d23aaeb08104033aef5501123f22500a50d1794ca6",
        "理财规划师.csv": "4102a4ba5738eae9e5a2cfd9c574c63a6c989ae02f76251d49255da2ff20600d",
        "税务师.csv": "bb6f76e080fbd618139cf6a34af4fa9557b2442a73622be0e0076cee613312e6",
        "精算师-金融数学.csv": "51b73d5a77ba21da3ee04c6d9063e6f4757f8c9a0d742263ca044fb76ee42104",
        "经济师.csv": "e744a9098ec7c3655e8276530f6eb2709ac7bd08b59614d8fb619143e7ec9b52",
        "证券从业资格.csv": "a974e6a67b0095987c772b8263eec22de403890e433a3eb2ecaec874e938f60a",
        "银行从业资格.csv": "ad7e02cabf7117b1852d3a353dbe560a52dfae85552c1dd0470a1ae97fc1f920",
    },
    "dev",
)
FINANCEIQ_FILES = RemoteFolder(
    f"{_FINANCEIQ}/test",
    {
        "保险从业资格CICE.csv": "25458c6e05b8be2b752a5fc7badf1d42f90e28ecad840c89a7dfb588e61d8427",
        "基金从业资格.csv": "6f9bdf5cdc993aa34d5104322fbbdd78cc9da0b150946b270a25591bfb4db365",
        "期货从业资格.csv": "c4fd130d86b0754eb41c9995b51eaf080c41b88d83197c739d9269e45a03eeef",
        "注册会计师（CPA）.csv": "6ce44bbf7186cfd130d4c1a6b9cd23a26555973caa6dc53a67e63fd84f3dbac2",
        "理财规划师.csv": "daa9475a3be2410121baa105177f0c3bc3479625fdd93d3d91f5f8564e50d691",
        "税务师.csv": "31fc352333e5a2c2eeb61ecbbae9b01933890e7a3a177c5d3da96ca14127147b",
        "精算师-金融数学.csv": "44cd664ba124dfb7158ca64cfaedc94e74d1f3c279092f2a7c6f999289a0cfed",
        "经济师.csv": "72e8818165706c24593976877570c34d8e19e590adbe46e36023343f692ea2d9",
        "证券从业资格.csv": "6121d13d64d691573633f188e616d869f610dbf68f622eaf46edf693132046f3",
        "银行从业资格.csv": "a087132762bba16854d100910399a1c7d73a6644b308be0fe4d471587cfd90f9",
    },
    "test",
    _FINANCEIQ_DEMOS,
)


def locate_folder(suite: str, remote: RemoteFolder, context: SuiteContext) -> Path:
    """All of its files come from one place: --data-dir if it has any, and else the cache."""
    if context.data_dir is not None:
        placed = _checked(context.data_dir) / suite / remote.name
        lacking = [name for name in remote.sha256 if not (placed / name).exists()]
        if not lacking:
            return placed
        if len(lacking) < len(remote.sha256):
            raise InputError(
                f"{placed} lacks {', '.join(lacking)}. Add what is missing from {remote.url}, "
                f"or ask only what is there with {suite}={placed}"
            )
    from fire_tui.net.download import fetch

    for folder in filter(None, (remote.demos, remote)):
        for file in folder.files:
            fetch(file, cache_dir() / suite / folder.name / file.name, context.progress)
    return cache_dir() / suite / remote.name


def locate_published(folder: str, remote: RemoteFile, context: SuiteContext) -> Path:
    """`folder` is the suite's name, under both --data-dir and the cache."""
    if context.data_dir is not None:
        placed = _checked(context.data_dir) / folder / remote.name
        if placed.exists():
            return placed
    from fire_tui.net.download import fetch

    cached = cache_dir() / folder / remote.name
    try:
        return fetch(remote, cached, context.progress)
    except InputError as error:
        # A mirror does not say that the gate is the cause, as the hub itself does.
        if remote in _GATED and not cached.exists() and remote.address != remote.url:
            raise InputError(
                f"{error}\n{folder} is gated: accept its terms on huggingface.co and set HF_TOKEN."
            ) from None
        raise


def find_private(name: str, data_dir: Path | None) -> Path | None:
    """The file of a suite that is not published. It has no known name, so it is the one in its folder."""
    if data_dir is None:
        return None
    folder = _checked(data_dir) / name
    # Editors and Excel leave files beside the one that is open.
    files = sorted(each for each in folder.glob("*") if each.is_file() and each.name[0] not in ".~")
    if len(files) > 1:
        raise InputError(f"{folder} holds {len(files)} files. Say which to read, as in {name}={files[0]}")
    return files[0] if files else None


def locate_private(name: str, context: SuiteContext) -> Path:
    if path := find_private(name, context.data_dir):
        return path
    raise InputError(
        f"{name} is not published, so it cannot be downloaded. "
        f"Give your copy as {name}=FILE, or put it in the folder {name} under --data-dir."
    )


def _checked(data_dir: Path) -> Path:
    if not data_dir.is_dir():
        raise InputError(f"--data-dir {data_dir} is not a folder.")
    return data_dir


_CONSTANT = "REF_THINK_PROMPT"
_SLOTS = ("instruction", "ref_answer", "principle", "response")


def fire_rm_prompt(context: SuiteContext) -> str:
    """The prompt of FIRE's own judge, a `str.format` template. Its Python file is parsed, never executed."""
    import ast

    path = locate_published("fire-scene", FIRE_RM_PROMPT_FILE, context)
    for statement in reversed(parse_python(path).body):
        match statement:
            case ast.Assign([ast.Name(name)], ast.Constant(str(template))) if name == _CONSTANT:
                if not has_slots(template, _SLOTS):
                    raise InputError(f"{path}: the slots of {_CONSTANT} must be {', '.join(_SLOTS)}.")
                return template
    raise InputError(f"{path} does not set {_CONSTANT} to a plain string.")


def parse_python(path: Path) -> "ast.Module":
    import ast

    try:
        return ast.parse(path.read_bytes())
    except OSError as error:
        raise unreadable(path, error) from None
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python: {error}") from None


def fire_rm_system_prompt(context: SuiteContext) -> str:
    return fire_setting("fire-scene", ("datasets", "FIRE_SCENE", "judge_system_prompt"), context)


def fire_setting(suite: str, keys: Sequence[str], context: SuiteContext) -> str:
    """A text from the settings of FIRE's harness."""
    import msgspec.yaml

    path = locate_published(suite, FIRE_SETTINGS_FILE, context)
    try:
        settings = msgspec.yaml.decode(path.read_bytes())
    except OSError as error:
        raise unreadable(path, error) from None
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not valid YAML: {one_line(str(error))}") from None
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    if isinstance(settings, str) and settings.strip():
        return settings
    raise InputError(f"{path} does not set {'.'.join(keys)} to a text.")


def has_slots(template: str, slots: Sequence[str]) -> bool:
    from string import Formatter

    try:
        return {slot for _, slot, _, _ in Formatter().parse(template) if slot is not None} == set(slots)
    except ValueError:
        return False
