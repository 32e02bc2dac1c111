"""Workers: claiming a run, recovering its effects, replaying its agent, and parking it again."""
