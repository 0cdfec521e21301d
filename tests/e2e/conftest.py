from tests.support.forges import forge, gitea, github

__all__ = ["forge", "gitea", "github"]
