"""Queue files and ConfigMaps that spell out only what a test is about."""

import yaml

from moorage.scheduler.config.queuefile import read_queue_file


def queue(name, *children, max=None, guaranteed=None, **fields):  # noqa: A002
    resources = {key: value for key, value in (("max", max), ("guaranteed", guaranteed)) if value}
    optional = {"resources": resources, "queues": list(children)}
    return {"name": name, **fields, **{key: value for key, value in optional.items() if value}}


def queue_file(*queues, root=None, **partition):
    tree = queue("root", *queues, **(root or {}))
    return yaml.safe_dump(
        {"partitions": [{"name": "default", "queues": [tree], **partition}]}, sort_keys=False
    )


def with_queue(lines):
    """A file whose queue `root.a` has these lines, the first of which is line 7."""
    head = "partitions:\n- name: default\n  queues:\n  - name: root\n    queues:\n    - name: a\n"
    return head + "".join(f"      {line}\n" for line in lines.splitlines())


def load(text):
    report = read_queue_file(text)
    assert report.errors == ()
    return report.partition


def only_error(text):
    report = read_queue_file(text)
    assert report.partition is None
    (error,) = report.errors
    return error


def only_warning(text):
    report = read_queue_file(text)
    assert report.errors == ()
    (warning,) = report.warnings
    return warning
