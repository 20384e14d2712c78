package class

import (
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
)

// namesRead returns the names of the attributes and capacities that a CEL expression reads, without their domains.
// complete is false if the expression may read others, as when it binds a whole domain to a variable.
func namesRead(expression *ast.AST) (names []string, complete bool) {
	isDevice := func(e ast.NavigableExpr) bool {
		return e.Kind() == ast.IdentKind && (e.AsIdent() == "device" || e.AsIdent() == ".device")
	}
	names = []string{alwaysRead}
	for _, device := range ast.MatchDescendants(ast.NavigateAST(expression), isDevice) {
		field, fieldName, found := memberOf(device)
		if !found {
			return names, false
		}
		if fieldName == "driver" || fieldName == "allowMultipleAllocations" {
			continue
		}
		domain, found := field.Parent()
		if !found || !isIndexOf(domain, field) {
			return names, false
		}
		_, name, found := memberOf(domain)
		if !found {
			return names, false
		}
		names = append(names, name)
	}
	return names, true
}

// isIndexOf reports whether an expression is container[...].
func isIndexOf(e, container ast.Expr) bool {
	if e.Kind() != ast.CallKind {
		return false
	}
	call := e.AsCall()
	return call.FunctionName() == operators.Index && call.Args()[0].ID() == container.ID()
}

// memberOf returns the expression around a container, if that expression reads or tests one member whose name is written out.
func memberOf(container ast.NavigableExpr) (member ast.NavigableExpr, name string, found bool) {
	member, found = container.Parent()
	if found && member.Kind() == ast.SelectKind {
		return member, member.AsSelect().FieldName(), true
	}
	if !found || member.Kind() != ast.CallKind {
		return nil, "", false
	}
	var operand, key ast.Expr
	args := member.AsCall().Args()
	switch member.AsCall().FunctionName() {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		operand = args[0]
		key = args[1]
	case operators.In:
		key = args[0]
		operand = args[1]
	default:
		return nil, "", false
	}
	if operand.ID() != container.ID() || key.Kind() != ast.LiteralKind {
		return nil, "", false
	}
	name, found = key.AsLiteral().Value().(string)
	return member, name, found
}
