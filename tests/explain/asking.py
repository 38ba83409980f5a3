"""Asks the scheduler of a simulated cluster why."""

from moorage.scheduler.explain.explainer import Explainer


def explainer(cluster):
    return Explainer(cluster.process.controller.cycle)


def why(cluster, name, namespace="default"):
    asked = explainer(cluster)
    return asked.pod(asked.find_pod(namespace, name), cluster.clock.now)


def why_app(cluster, name):
    return explainer(cluster).application(cluster.books.apps.by_key[f"default/{name}"], cluster.clock.now)


def findings(answer, topic):
    return [each for each in answer.findings if each.topic == topic]


def finding(answer, topic):
    (found,) = findings(answer, topic)
    return found
