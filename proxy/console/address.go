package console

import (
	"cmp"
	"maps"
	"net/url"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// segment is a name in a path. A browser would drop one that is only dots, so a tilde goes before it.
func segment(name string) string {
	if strings.Trim(name, "./") == "" || name[0] == '~' {
		name = "~" + name
	}
	return url.PathEscape(name)
}

func runnerURL(name runnerdef.Name) string {
	return "/runners/" + segment(name.Database) + "/" + segment(name.Table)
}

func scheduleURL(name runnerdef.Name) string {
	return "/schedules/" + segment(name.Database) + "/" + segment(name.Table)
}

func jobURL(id uint64) string { return "/jobs/" + strconv.FormatUint(id, 10) }

// name is the runner or the schedule in the request's path.
func (v *visit) name() runnerdef.Name {
	return runnerdef.Name{
		Database: strings.TrimPrefix(v.r.PathValue("database"), "~"),
		Table:    strings.TrimPrefix(v.r.PathValue("name"), "~"),
	}
}

// address is a page with its search and filters.
type address struct {
	Path   string
	values url.Values
}

// maxParameter bounds a search or a filter, in bytes.
const maxParameter = 1000

// addressOf keeps the parameters that a page knows.
func addressOf(path string, query url.Values, known ...string) (address, error) {
	a := address{Path: path, values: url.Values{}}
	for _, name := range known {
		value := strings.TrimSpace(query.Get(name))
		if len(value) > maxParameter {
			return a, sqlstate.Errorf(sqlstate.InvalidParameterValue, "%s is longer than %d bytes", name, maxParameter)
		}
		if value != "" {
			a.values.Set(name, value)
		}
	}
	return a, nil
}

// Get returns a parameter, or "".
func (a address) Get(name string) string { return a.values.Get(name) }

// With takes names and values in turn, and drops a parameter whose value is empty. It leads to the first page.
func (a address) With(pairs ...string) string {
	values := maps.Clone(a.values)
	values.Del("page")
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
		if pairs[i+1] == "" {
			values.Del(pairs[i])
		}
	}
	return address{a.Path, values}.String()
}

func (a address) String() string {
	return strings.TrimSuffix(a.Path+"?"+a.values.Encode(), "?")
}

// Others are the parameters that a search form has to carry along.
func (a address) Others() map[string]string {
	others := map[string]string{}
	for name := range a.values {
		if name != "q" && name != "page" {
			others[name] = a.Get(name)
		}
	}
	return others
}

// choice is a value of a parameter, and its label.
type choice struct{ value, label string }

// choose links to each choice, and fails if the parameter is none of them.
func (a address) choose(name string, choices ...choice) (links []link, err error) {
	err = sqlstate.Errorf(sqlstate.InvalidParameterValue, "%s cannot be %q", name, a.Get(name))
	for _, c := range choices {
		links = append(links, link{Text: c.label, URL: a.With(name, c.value), IsCurrent: c.value == a.Get(name)})
		if c.value == a.Get(name) {
			err = nil
		}
	}
	return links, err
}

// wholeNumber reads a parameter. One that is left out is 0.
func wholeNumber(name, text string) (uint64, error) {
	number, err := strconv.ParseUint(cmp.Or(text, "0"), 10, 64)
	if err != nil {
		return 0, sqlstate.Errorf(sqlstate.InvalidParameterValue, "%s must be a whole number, not %q", name, text)
	}
	return number, nil
}

// pager leads through a list that is longer than a page.
type pager struct{ Previous, Next string }

// maxPage bounds how far a list can be turned. A search or a range of ids reaches the rest.
const maxPage = 200

// page counts from 0, though the parameter counts from 1.
func (a address) page() (int, error) {
	number, err := wholeNumber("page", a.Get("page"))
	return int(min(max(number, 1), maxPage)) - 1, err
}

func (a address) pager(page int, hasMore bool) (p pager) {
	if page > 0 {
		p.Previous = a.With("page", strconv.Itoa(page))
	}
	if hasMore && page+1 < maxPage {
		p.Next = a.With("page", strconv.Itoa(page+2))
	}
	return p
}

func containsFold(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}
