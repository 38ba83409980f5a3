"""Looks users' groups up, for the queue file's `usergroupresolver`."""
