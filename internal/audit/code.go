package audit

// Code returns text as a Markdown code span, for another report that is filed beside an audit.
func Code(text string) string { return code(text) }
