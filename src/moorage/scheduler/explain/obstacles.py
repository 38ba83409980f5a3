"""What to do about the things that stop a pod whatever room there is."""

from moorage.scheduler.fit.devices.waiting import WaitingForDevices
from moorage.scheduler.fit.volumes.mounts import AwaitingVolume
from moorage.scheduler.refusals import (
    BindFailed,
    GangTimedOut,
    GroupsPending,
    GroupsUnknown,
    NamespaceUnseen,
    NoConfig,
    QueueClosed,
    Refusal,
    Unplaceable,
    Unsupported,
)


def remedies_for(refusal: Refusal | None) -> tuple[str, ...]:
    match refusal:
        case Unplaceable():
            return (
                "Submit it to a leaf queue that exists, is large enough, and whose ACL admits its user",
                "Change the placement rules, or the queue, in the queue file",
            )
        case QueueClosed(queue=queue):
            return (
                f"Put {queue} back in the queue file as a leaf",
                "Submit the pod under a new application id",
            )
        case NoConfig():
            return ("Correct the queue file in the ConfigMap; `moorage check` shows what is wrong",)
        case NamespaceUnseen():
            return ("Wait a moment. If it lasts, check the scheduler's watch of namespaces in its log",)
        case GroupsPending():
            return ("Wait a moment",)
        case GroupsUnknown(resolver=resolver):
            return (
                f"See that the {resolver} resolver can answer for this user; it is asked again by itself",
                "Submit the pod with its groups in the annotation yunikorn.apache.org/user.info",
            )
        case GangTimedOut():
            return ("Submit the application again, with a longer timeout or in the style Soft",)
        case Unsupported():
            return ("Remove that constraint, or give the pod to another scheduler",)
        case AwaitingVolume(claim=claim, problem="does not exist"):
            return (f"Create volume claim {claim} in the pod's namespace, or name one that exists",)
        case AwaitingVolume(claim=claim):
            return (f"See to volume claim {claim}; its own Events may say more",)
        case WaitingForDevices(until=until):
            return (f"Wait until {until}",)
        case BindFailed():
            return ("Wait for the next attempt. If it keeps failing, deal with the API server's reason",)
    return ()
