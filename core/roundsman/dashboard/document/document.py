"""Forwarding."""

from roundsman.dashboard.document import Document as Document
