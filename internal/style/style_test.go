// Package style checks the rules of CONTRIBUTING.md that no linter knows.
package style

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// hiddenEffects finds the if and switch statements whose initialiser does more
// than prepare their condition. Those are easily read past.
func hiddenEffects(file *ast.File) (found []token.Pos) {
	check := func(init ast.Stmt, conditions ...ast.Node) {
		if init != nil && !prepares(init, conditions) {
			found = append(found, init.Pos())
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.IfStmt:
			check(node.Init, node.Cond)
			// An assignment there happens on some paths only, and outlasts the statement.
			if next, ok := node.Else.(*ast.IfStmt); ok {
				if assignment, ok := next.Init.(*ast.AssignStmt); ok && assignment.Tok != token.DEFINE {
					found = append(found, assignment.Pos())
				}
			}
		case *ast.SwitchStmt:
			conditions := []ast.Node{}
			if node.Tag != nil {
				conditions = append(conditions, node.Tag)
			}
			for _, clause := range node.Body.List {
				for _, condition := range clause.(*ast.CaseClause).List {
					conditions = append(conditions, condition)
				}
			}
			check(node.Init, conditions...)
		}
		return true
	})
	return found
}

// prepares reports whether init sets something that a condition tests. Of the
// results of one call one is enough, but separate assignments must each be tested.
func prepares(init ast.Stmt, conditions []ast.Node) bool {
	assignment, ok := init.(*ast.AssignStmt)
	if !ok {
		return false
	}
	untested := slices.DeleteFunc(slices.Clone(assignment.Lhs), func(target ast.Expr) bool {
		return slices.ContainsFunc(conditions, func(condition ast.Node) bool { return mentions(condition, target) })
	})
	if len(assignment.Rhs) == 1 || assignment.Tok == token.DEFINE {
		return len(untested) < len(assignment.Lhs)
	}
	return len(untested) == 0
}

func mentions(condition ast.Node, target ast.Expr) bool {
	for node := range ast.Preorder(condition) {
		if expression, ok := node.(ast.Expr); ok && types.ExprString(expression) == types.ExprString(target) {
			return true
		}
	}
	return false
}

func TestInitialisersOnlyPrepareTheirConditions(t *testing.T) {
	files := token.NewFileSet()
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, at := range hiddenEffects(file) {
			t.Errorf("%s: give this initialiser a line of its own", files.Position(at))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestHiddenEffectsAreFound(t *testing.T) {
	for statement, want := range map[string]int{
		"if a, err = f(); err != nil {}":      0,
		"switch a := f(); { case a.b > 0: }":  0,
		"if mu.Unlock(); done {}":             1,
		"if a = f(); b {}":                    1,
		"if a, b = 1, f(); b {}":              1,
		"switch a = f(); b { case 1: a++ }":   1,
		"if a {} else if b = f(); b != nil{}": 1,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func _() { "+statement+" }", 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(hiddenEffects(file)); got != want {
			t.Errorf("%s: found %d, want %d", statement, got, want)
		}
	}
}
