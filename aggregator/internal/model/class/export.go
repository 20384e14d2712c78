package class

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Expressions returns CEL selectors that together select the DRA devices that s does.
func (s *Selector) Expressions() (expressions []string) {
	if s.Resource != "" {
		expressions = append(expressions, "device.driver == "+strconv.Quote(s.Resource))
	}
	var terms []string
	for _, term := range s.terms {
		var all []string
		for _, r := range term {
			all = append(all, r.expression())
		}
		if len(s.terms) == 1 {
			expressions = append(expressions, all...)
		} else {
			terms = append(terms, "("+strings.Join(all, " && ")+")")
		}
	}
	if terms != nil {
		expressions = append(expressions, strings.Join(terms, " ||\n"))
	}
	for _, p := range s.programs {
		expressions = append(expressions, p.Expression)
	}
	return expressions
}

// expression returns the requirement in CEL. The expression never reads a missing key or a value of the wrong type,
// because either would abort scheduling.
func (r compiledRequirement) expression() string {
	var attributeTests, capacityTests []string
	for _, o := range r.operands {
		attribute, capacity := o.tests(r.operator)
		attributeTests = append(attributeTests, attribute...)
		capacityTests = append(capacityTests, capacity...)
	}
	var lookUps []string
	if len(attributeTests) > 0 || len(r.operands) == 0 {
		lookUps = append(lookUps, r.key.lookUp("device.attributes", attributeTests))
	}
	if len(capacityTests) > 0 || len(r.operands) == 0 {
		lookUps = append(lookUps, r.key.lookUp("device.capacity", capacityTests))
	}
	found := "(" + strings.Join(lookUps, " || ") + ")"
	if r.operator == "NotIn" || r.operator == "DoesNotExist" {
		return "!" + found
	}
	return found
}

// lookUp returns CEL that is true if one of a device's maps has the key, and the value passes any of the tests. The
// tests call the value v.
func (k Key) lookUp(in string, tests []string) string {
	domain := "d"
	if k.Domain != "" {
		domain = strconv.Quote(k.Domain)
	}
	expression := fmt.Sprintf("%q in %s[%s]", k.Name, in, domain)
	if len(tests) > 0 {
		expression += fmt.Sprintf(" && cel.bind(v, %s[%s][%q], %s)", in, domain, k.Name, strings.Join(slices.Compact(tests), " || "))
	}
	if k.Domain != "" {
		return expression
	}
	return fmt.Sprintf("%s.exists(d, %s)", in, expression)
}

// Among returns a CEL selector for devices whose attribute is one of some numbers, or that lack it.
func (k Key) Among(numbers []int32) string {
	list := strings.Join(strings.Fields(fmt.Sprint(numbers)), ", ")
	return fmt.Sprintf("!(%s)", k.lookUp("device.attributes", []string{is("int") + " && !(v in " + list + ")"}))
}

var signs = map[string]string{"Gt": ">", "GtEq": ">=", "Lt": "<", "LtEq": "<="}

// tests returns the CEL tests for an attribute and for a capacity that mean the same as operand.compare and
// operand.equals.
func (o operand) tests(operator string) (attribute, capacity []string) {
	sign, ordered := signs[operator]
	if !ordered {
		sign = "=="
		attribute = append(attribute, is("string")+" && v == "+strconv.Quote(o.text))
		if o.text == "true" || o.text == "false" {
			attribute = append(attribute, is("bool")+" && v == "+o.text)
		}
	}
	isText := is("string")
	if o.number != nil {
		against := fmt.Sprintf(".compareTo(quantity(%q)) %s 0", o.number.String(), sign)
		capacity = append(capacity, "v"+against)
		asDouble := strconv.FormatFloat(o.number.AsFloat64Slow(), 'e', -1, 64)
		attribute = append(attribute, fmt.Sprintf("%s && double(v) %s %s", is("int"), sign, asDouble))
		if ordered || o.unit {
			const bits = `v.replace("bps", "")`
			attribute = append(attribute, fmt.Sprintf("%s && isQuantity(%s) && quantity(%[2]s)%s", isText, bits, against))
		}
	}
	if o.version != nil {
		against := fmt.Sprintf(".compareTo(semver(%q)) %s 0", o.version.String(), sign)
		attribute = append(attribute, is(`type(semver("0.0.0"))`)+" && v"+against)
		if ordered {
			isVersion := isText + " && isSemver(v, true)"
			if o.number != nil {
				isVersion += " && !isQuantity(v)"
			}
			attribute = append(attribute, isVersion+" && semver(v, true)"+against)
		}
	}
	return attribute, capacity
}

// is returns CEL that tests the type of v. It avoids ==, because Kubernetes takes the cost of comparing types that way
// to have no bound.
func is(celType string) string { return "dyn(type(v)) in [" + celType + "]" }
