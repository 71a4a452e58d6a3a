"""Search and pricing over the Semantic ID trie, for any backbone."""
