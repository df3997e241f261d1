package workflows

import (
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ebb-project/ebb/internal/report"
	"github.com/ebb-project/ebb/operation"
)

// record writes an entry to the history as a marker. ebb's workflows make no other side-effect marker,
// so that a reader can take each one for an entry.
func (r *run) record(ctx workflow.Context, entry operation.Entry) {
	entry.At = workflow.Now(ctx).UTC()
	r.result.Apply(entry)
	options := workflow.SideEffectOptions{Summary: report.EscapeMarkdown(report.Describe(entry))}
	workflow.SideEffectWithOptions(ctx, options, func(workflow.Context) any {
		if r.observe != nil {
			r.observe(r.result, entry)
		}
		return entry
	})
	workflow.SetCurrentDetails(ctx, report.Markdown(r.result))
	if entry.Type == operation.EntryPlanned || entry.Type == operation.EntryEnded {
		r.index(ctx)
	}
}

func (r *run) note(ctx workflow.Context, message string) {
	r.record(ctx, operation.Entry{Type: operation.EntryNote, Message: message})
}

// index does nothing where the namespace has no search attributes of ebb's, which the starter shows by setting none.
func (r *run) index(ctx workflow.Context) {
	if !workflow.GetTypedSearchAttributes(ctx).ContainsKey(temporal.NewSearchAttributeKeyKeyword(AttributeKind)) {
		return
	}
	const longest = 250
	pools := strings.Join(r.result.Pools, ",")
	err := workflow.UpsertTypedSearchAttributes(ctx,
		temporal.NewSearchAttributeKeyKeyword(AttributePool).ValueSet(strings.ToValidUTF8(pools[:min(len(pools), longest)], "")),
		temporal.NewSearchAttributeKeyKeyword(AttributeOutcome).ValueSet(string(r.result.State)),
	)
	if err != nil {
		workflow.GetLogger(ctx).Warn("could not set search attributes", "error", err)
	}
}
