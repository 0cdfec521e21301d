"""GitHub and Gitea behind one narrow interface."""
