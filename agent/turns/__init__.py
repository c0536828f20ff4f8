"""Starting, running, following and presenting turns."""
