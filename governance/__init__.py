"""The Django project, and what joins the record to authority."""
