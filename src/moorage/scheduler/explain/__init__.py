"""Why a pod or an application waits, at length. Nothing here changes the books."""
