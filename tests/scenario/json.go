package scenario

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/client-go/util/jsonpath"
)

func checkJSON(_ context.Context, s *Script, args []string) error {
	mode := ""
	if strings.HasPrefix(args[0], "-") {
		mode, args = args[0], args[1:]
	}
	if len(args) != 2 {
		return mistakef("usage: json [-count|-match|-set] PATH VALUE")
	}
	path, want := args[0], args[1]
	values, err := lookUp(s.stdout, path)
	if err != nil {
		return err
	}
	got := strings.Join(values, " ")
	switch mode {
	case "":
	case "-count":
		got = strconv.Itoa(len(values))
	case "-match":
		return s.match(want, got, 1)
	case "-set":
		if len(values) == 0 {
			return fmt.Errorf("the output has no %s", path)
		}
		s.Setenv(want + "=" + got)
		return nil
	default:
		return mistakef("json has no option %s", mode)
	}
	if got != want {
		return fmt.Errorf("%s is %q, want %q", path, got, want)
	}
	return nil
}

// lookUp evaluates a JSONPath as kubectl does. Several documents count as one array.
func lookUp(output, path string) ([]string, error) {
	var documents []any
	for decoder := json.NewDecoder(strings.NewReader(output)); len(documents) == 0 || decoder.More(); {
		var document any
		if err := decoder.Decode(&document); err != nil {
			return nil, fmt.Errorf("stdout is not JSON: %w", err)
		}
		documents = append(documents, document)
	}
	var root any = documents
	if _, array := documents[0].([]any); len(documents) == 1 && (array || !strings.HasPrefix(path, "[")) {
		root = documents[0]
	}
	query := jsonpath.New(path).AllowMissingKeys(true)
	if err := query.Parse("{" + path + "}"); err != nil {
		return nil, mistake{err}
	}
	results, err := query.FindResults(root)
	if err != nil {
		return nil, err
	}
	var values []string
	for _, result := range results[0] {
		value, isText := result.Interface().(string)
		if !isText {
			encoded, err := json.Marshal(result.Interface())
			if err != nil {
				return nil, err
			}
			value = string(encoded)
		}
		values = append(values, value)
	}
	return values, nil
}
