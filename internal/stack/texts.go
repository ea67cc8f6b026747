package stack

import (
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// recentTexts covers the edits that are under way at once. One text is parsed and formatted as
// it is edited, checked and shown, and again if another stack's edit has come in between.
const recentTexts = 512

// parsedText is a file's syntax, whose positions name no file.
type parsedText struct {
	body *hclsyntax.Body
	err  error
}

var parseText = memo.Recent(recentTexts, func(text string) parsedText {
	body, err := hclargs.Parse([]byte(text), "", false)
	native, _ := body.(*hclsyntax.Body)
	return parsedText{native, err}
})

var formatText = memo.Recent(recentTexts, func(text string) string { return string(hclwrite.Format([]byte(text))) })
