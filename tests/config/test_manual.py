import re
from pathlib import Path

from moorage.scheduler.config.manifests import check_file

MANUAL = Path(__file__).parents[2] / "docs" / "configuration.md"


def test_the_manuals_example_configs_load_without_a_warning():
    examples = re.findall(r"```yaml\n([^`]*partitions:[^`]*)```", MANUAL.read_text())
    assert examples
    for example in examples:
        report = check_file(example.encode())
        assert (report.errors, report.warnings) == ((), ())
