from fabric.site.hostlist import expand, fold

__all__ = ["expand", "fold"]
