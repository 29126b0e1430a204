"""Django's admin. It saves and deletes nothing itself: its forms and actions call the functions that the API calls."""
