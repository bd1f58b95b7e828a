package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
)

// reader gathers the values of a Config from its sources.
type reader struct {
	config   *Config
	keys     map[string]key
	variable func(string) (string, bool)
	// values are by key. Only the source that wins is expanded and checked.
	values map[string]value
	file   string
}

// apply stores a key's value, if it has one.
func (r *reader) apply(name string) (err error) {
	v := r.values[name]
	if !v.literal {
		v.text, err = Expand(v.text, r.variable)
	}
	switch {
	case err != nil:
	case v.text != "":
		err = r.keys[name](v)
	case r.values[name].text != "":
		// Falling back to the default could silently swap the home server for the embedded one.
		err = errors.New("its variable is empty")
	}
	if err != nil {
		return fmt.Errorf("%s: %s: %w", v.origin, name, err)
	}
	return nil
}

func (r *reader) readFile(path string) error {
	r.file = path
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	if len(text) == 0 { // More likely a failed write than a wish for every default.
		return fmt.Errorf("%s is empty", path)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for seen := false; ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w%s", path, err, spacingHint(text))
		}
		root := document.Content[0]
		if isNull(root) {
			continue
		}
		if seen {
			return r.errorAt(root, "a second document starts here: remove the --- before it")
		}
		seen = true
		if err := r.section("", root); err != nil {
			return err
		}
	}
}

var unseenSpacing = regexp.MustCompile(`(?m)^ *\t|\x{A0}`)

// spacingHint names the causes of a syntax error that an editor does not show.
func spacingHint(text []byte) string {
	match := unseenSpacing.FindIndex(text)
	if match == nil {
		return ""
	}
	return fmt.Sprintf(" (line %d has a tab or a non-breaking space; YAML needs plain spaces)",
		1+bytes.Count(text[:match[0]], []byte("\n")))
}

func (r *reader) origin(node *yaml.Node) string { return fmt.Sprintf("%s, line %d", r.file, node.Line) }

func (r *reader) errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s: %w", r.origin(node), fmt.Errorf(format, args...))
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// mapping visits the entries of what, refusing keys that repeat or, unless
// known is nil, are not among known.
func (r *reader) mapping(what string, node *yaml.Node, known []string, visit func(key, value *yaml.Node) error) error {
	if isNull(node) {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		return r.errorAt(node, "%s must be made of `key: value` entries, with a space after each colon", what)
	}
	lines := map[string]int{}
	for entry := range slices.Chunk(node.Content, 2) {
		key := entry[0]
		if known != nil && !slices.Contains(known, key.Value) {
			// In {password:secret}, with no space, the secret is part of the key.
			name, _, _ := strings.Cut(key.Value, ":")
			if slices.Contains(known, name) {
				return r.errorAt(key, "%s needs a space after its colon", name)
			}
			return r.errorAt(key, "unknown key %q: %s takes %s", name, what, strings.Join(known, ", "))
		}
		if first, ok := lines[key.Value]; ok {
			return r.errorAt(key, "%q is already given on line %d", key.Value, first)
		}
		lines[key.Value] = key.Line
		if err := visit(key, resolved(entry[1])); err != nil {
			return err
		}
	}
	return nil
}

// section reads the keys that start with prefix.
func (r *reader) section(prefix string, node *yaml.Node) error {
	known := map[string]bool{}
	for _, name := range append(slices.Collect(maps.Keys(r.keys)), "clusters", "users") {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			first, _, _ := strings.Cut(rest, ".")
			known[first] = true
		}
	}
	what := cmp.Or(strings.TrimSuffix(prefix, "."), "the configuration")
	return r.mapping(what, node, slices.Sorted(maps.Keys(known)), func(key, entry *yaml.Node) error {
		name := prefix + key.Value
		switch {
		case name == "clusters":
			return r.mapping(name, entry, nil, r.cluster)
		case name == "users":
			return r.mapping(name, entry, nil, r.user)
		case r.keys[name] == nil:
			return r.section(name+".", entry)
		case name == "http_hosts" && entry.Kind == yaml.SequenceNode:
			return r.list(name, key, entry)
		case entry.Kind != yaml.ScalarNode:
			return r.errorAt(key, "%s takes a single value", name)
		case !isNull(entry):
			r.values[name] = value{text: entry.Value, origin: r.origin(key), dir: filepath.Dir(r.file)}
		}
		return nil
	})
}

// list reads YAML's list for a key whose variable has values separated by commas.
func (r *reader) list(name string, key, node *yaml.Node) error {
	var texts []string
	for _, item := range items(node) {
		if item.Kind != yaml.ScalarNode {
			return r.errorAt(item, "%s takes a list of single values", name)
		}
		texts = append(texts, item.Value)
	}
	r.values[name] = value{text: strings.Join(texts, ","), origin: r.origin(key)}
	return nil
}

// only returns the value of a mapping's one key, which it must have.
func (r *reader) only(key, what string, owner, node *yaml.Node) (found *yaml.Node, err error) {
	err = r.mapping(what, node, []string{key}, func(_, entry *yaml.Node) error {
		found = entry
		return nil
	})
	if err == nil && (found == nil || isNull(found) || found.Kind == yaml.SequenceNode && len(found.Content) == 0) {
		err = r.errorAt(owner, "%s has no %s", what, key)
	}
	return found, err
}

// items returns a list's items. Anything else counts as a list of one.
func items(node *yaml.Node) []*yaml.Node {
	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}
	list := make([]*yaml.Node, len(node.Content))
	for i, item := range node.Content {
		list[i] = resolved(item)
	}
	return list
}

func (r *reader) text(what string, node *yaml.Node) (string, error) {
	// YAML would read a bare !secret as a tag on an empty value.
	if node.Kind != yaml.ScalarNode || !strings.HasPrefix(node.ShortTag(), "!!") {
		return "", r.errorAt(node, "%s must be a single value: put it in quotes", what)
	}
	text, err := Expand(node.Value, r.variable)
	if err != nil {
		return "", r.errorAt(node, "%s: %w", what, err)
	}
	return text, nil
}

func (r *reader) user(name, node *yaml.Node) error {
	what := "user " + name.Value
	isEmpty := true
	err := r.mapping(what, node, []string{"dialect", "password"}, func(key, entry *yaml.Node) error {
		if isNull(entry) {
			return r.errorAt(name, "%s has no %s", what, key.Value)
		}
		isEmpty = false
		text, err := r.text("the "+key.Value+" of "+what, entry)
		if err != nil || key.Value == "password" {
			r.config.Users[name.Value] = text
			return err
		}
		if r.config.UserDialects == nil {
			r.config.UserDialects = map[string]string{}
		}
		r.config.UserDialects[name.Value], err = parseDialect(strings.TrimSpace(text))
		if err != nil {
			return r.errorAt(entry, "the dialect of %s: %w", what, err)
		}
		return nil
	})
	if err == nil && isEmpty {
		return r.errorAt(name, "%s has no password", what)
	}
	return err
}

func (r *reader) cluster(name, node *yaml.Node) error {
	if name.Value == "" {
		return r.errorAt(name, "a cluster needs a name")
	}
	shards, err := r.only("shards", "cluster "+name.Value, name, node)
	if err != nil {
		return err
	}
	for i, shard := range items(shards) {
		endpoints, err := r.shard(fmt.Sprintf("shard %d of cluster %s", i+1, name.Value), shard)
		if err != nil {
			return err
		}
		r.config.Clusters[name.Value] = append(r.config.Clusters[name.Value], endpoints)
	}
	return nil
}

func (r *reader) shard(what string, node *yaml.Node) ([]chconn.Endpoint, error) {
	replicas, err := r.only("replicas", what, node, node)
	if err != nil {
		return nil, err
	}
	var endpoints []chconn.Endpoint
	for _, replica := range items(replicas) {
		dsn, err := r.text("a replica of "+what, replica)
		if err != nil {
			return nil, err
		}
		endpoint, err := chconn.ParseDSN(strings.TrimSpace(dsn))
		if err != nil {
			return nil, r.errorAt(replica, "a replica of %s: %w", what, err)
		}
		endpoints = append(endpoints, endpoint)
	}
	return endpoints, nil
}
