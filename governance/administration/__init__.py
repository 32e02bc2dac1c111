"""The pages where admins manage agents."""
