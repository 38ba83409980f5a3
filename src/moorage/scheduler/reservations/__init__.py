"""Reservations: room kept from small pods, so that large ones and gangs do not starve."""
