package placement

// AskEveryNode turns every shortcut off, so that a test can compare the answers with and without them.
func (r *Request) AskEveryNode() { r.askEveryNode = true }
