"""`serve`: an HTTP service that answers an application's own request through the library's rankers."""
