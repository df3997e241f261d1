package awssim

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ebb-project/ebb/tests/sandbox/fleet"
)

// call is one request, served under the fleet's lock.
type call struct {
	*fleet.Model
	form     url.Values
	pageSize int
}

// list reads PREFIX.1, PREFIX.2 and so on.
func (c call) list(prefix string) []string {
	var values []string
	for i := 1; c.form.Has(fmt.Sprintf("%s.%d", prefix, i)); i++ {
		values = append(values, c.form.Get(fmt.Sprintf("%s.%d", prefix, i)))
	}
	return values
}

func (c call) limitedList(prefix string, limit int) ([]string, *apiError) {
	values := c.list(prefix)
	if len(values) > limit {
		return nil, invalid("The number of values of %s may not exceed %d.", strings.TrimSuffix(prefix, ".member"), limit)
	}
	return values, nil
}

// instance finds a machine by instance id alone: the fleet also knows it by other names.
func (c call) instance(id string) *fleet.Machine {
	if m := c.Machine(id); m != nil && m.ID == id {
		return m
	}
	return nil
}

type filter struct {
	name   string
	values []string
}

// filters reads a request's filters, and refuses those that are neither on tags nor among known.
func (c call) filters(prefix, valuesField string, known ...string) ([]filter, *apiError) {
	var filters []filter
	for i := 1; c.form.Has(fmt.Sprintf("%s.%d.Name", prefix, i)); i++ {
		at := fmt.Sprintf("%s.%d.", prefix, i)
		f := filter{name: c.form.Get(at + "Name"), values: c.list(at + valuesField)}
		if !strings.HasPrefix(f.name, "tag") && !slices.Contains(known, f.name) {
			return nil, badRequest("InvalidParameterValue", "The filter '%s' is invalid", f.name)
		}
		if len(f.values) > 200 {
			return nil, badRequest("FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200")
		}
		filters = append(filters, f)
	}
	return filters, nil
}

// passes reports whether every filter has a value among the fields or the tags.
func passes(filters []filter, fields, tags map[string]string) bool {
	offered := url.Values{}
	for field, value := range fields {
		offered.Add(field, value)
	}
	for key, value := range tags {
		offered.Add("tag:"+key, value)
		offered.Add("tag-key", key)
		offered.Add("tag-value", value)
	}
	for _, f := range filters {
		if !slices.ContainsFunc(offered[f.name], func(value string) bool { return slices.Contains(f.values, value) }) {
			return false
		}
	}
	return true
}

// wanted treats an empty list as asking for everything, as AWS does.
func wanted(names []string, name string) bool { return len(names) == 0 || slices.Contains(names, name) }

// page cuts one page from a listing. The first is short, to catch a client that takes a short page for the last.
func page[T any](c call, items []T, sizeField string, limit int) ([]T, string, *apiError) {
	size := c.pageSize
	if c.form.Has(sizeField) {
		asked, err := strconv.Atoi(c.form.Get(sizeField))
		if err != nil || asked < 1 || asked > limit {
			return nil, "", invalid("%s must be between 1 and %d.", sizeField, limit)
		}
		size = min(size, asked)
	}
	start, err := strconv.Atoi(c.form.Get("NextToken"))
	switch {
	case !c.form.Has("NextToken"):
		size = (size + 1) / 2
	case err != nil || start < 0:
		return nil, "", badRequest("InvalidNextToken", "The token is not valid.")
	}
	if end := start + size; end < len(items) {
		return items[start:end], strconv.Itoa(end), nil
	}
	return items[min(start, len(items)):], "", nil
}
