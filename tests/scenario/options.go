package scenario

import (
	"flag"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// options parses words such as size=3 and spot.
type options struct{ *flag.FlagSet }

func newOptions() options {
	set := flag.NewFlagSet("", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	return options{set}
}

func (o options) parse(words []string) error {
	for _, word := range words {
		if err := o.Parse([]string{"-" + word}); err != nil {
			var known []string
			o.VisitAll(func(f *flag.Flag) { known = append(known, f.Name) })
			return mistakef("%w; the options are %s", err, strings.Join(known, ", "))
		}
	}
	return nil
}

func (o options) flag(name string, into *bool) { o.BoolVar(into, name, *into, "") }

func (o options) number(name string, into *int) { o.IntVar(into, name, *into, "") }

func (o options) each(name string, use func(string)) {
	o.Func(name, "", func(value string) error { use(value); return nil })
}

func text[T ~string](o options, name string, into *T) {
	o.each(name, func(value string) { *into = T(value) })
}

func (o options) list(name string, into *[]string) {
	o.each(name, func(value string) { *into = append(*into, strings.Split(value, ",")...) })
}

// pairs takes name=KEY=VALUE, any number of times.
func (o options) pairs(name string, into *map[string]string) {
	*into = map[string]string{}
	o.each(name, func(pair string) {
		key, value, _ := strings.Cut(pair, "=")
		(*into)[key] = value
	})
}

// resources takes cpu=, memory= and pods=, and resource=NAME=AMOUNT for any other.
func (o options) resources(into *corev1.ResourceList) {
	*into = corev1.ResourceList{}
	set := func(name, amount string) (err error) {
		(*into)[corev1.ResourceName(name)], err = resource.ParseQuantity(amount)
		return err
	}
	for _, name := range []string{"cpu", "memory", "pods"} {
		o.Func(name, "", func(amount string) error { return set(name, amount) })
	}
	o.Func("resource", "", func(pair string) error {
		name, amount, _ := strings.Cut(pair, "=")
		return set(name, amount)
	})
}
