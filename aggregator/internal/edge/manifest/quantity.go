package manifest

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// mayHoldHugeNumber looks for what would keep the quantity parser busy for
// minutes: an exponent of three digits, or a very long run of digits. Only the
// end of a JSON value counts, which spares the hexadecimal ids that objects are full of.
func mayHoldHugeNumber(text []byte) bool {
	const mostDigits = 64
	digits := 0
	for i, c := range text {
		if isDigit(c) {
			digits++
			if digits > mostDigits {
				return true
			}
			continue
		}
		if digits >= 3 && !continuesWord(c) && startsExponent(text[:i-digits]) {
			return true
		}
		digits = 0
	}
	return digits >= 3 && startsExponent(text[:len(text)-digits])
}

// startsExponent reports whether digits that follow text are an exponent, as they are after "1e" or "1E-".
func startsExponent(text []byte) bool {
	last := len(text) - 1
	if last >= 0 && (text[last] == '-' || text[last] == '+') {
		last--
	}
	if last < 0 {
		return false
	}
	endsWord := last > 0 && isLetter(text[last-1])
	return !endsWord && (text[last] == 'e' || text[last] == 'E')
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func continuesWord(c byte) bool { return isLetter(c) || c == '-' }

func parseQuantity(text, path string) (resource.Quantity, *Error) {
	if mayHoldHugeNumber([]byte(text)) {
		return resource.Quantity{}, outOfRange(text, path)
	}
	amount, err := resource.ParseQuantity(text)
	// The parser takes a unit with no number, such as "Gi", for zero.
	number := strings.TrimLeft(text, "+-.")
	hasNumber := number != "" && isDigit(number[0])
	if err != nil || !hasNumber {
		return amount, badField(path, "%q is not a quantity such as 2, 500m or 4Gi", clip(text))
	}
	// Past the range of int64, amounts wrap round as integers and print as other numbers.
	if amount.CmpInt64(math.MaxInt64) >= 0 || amount.CmpInt64(math.MinInt64) <= 0 {
		return amount, outOfRange(text, path)
	}
	return amount, nil
}

func outOfRange(text, path string) *Error {
	return badField(path, "%s is out of range for a quantity", clip(text))
}

func asQuantity(value any, path string) (any, *Error) {
	var text string
	switch v := value.(type) {
	case string:
		text = strings.TrimSpace(v)
	case json.Number:
		text = string(v)
	default:
		return nil, wrongType(path, "a quantity such as 2, 500m or 4Gi", value)
	}
	_, bad := parseQuantity(text, path)
	return text, bad
}

// checkAmounts refuses what no pod can ask for.
func checkAmounts(amounts map[string]string, path string) (map[string]resource.Quantity, *Error) {
	parsed := make(map[string]resource.Quantity, len(amounts))
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		text := amounts[name]
		field := member(path, name)
		quantity, bad := parseQuantity(text, field)
		switch {
		case bad != nil:
			return nil, bad
		case name == "" || name == string(corev1.ResourcePods):
			return nil, badField(path, "%q is no resource that a pod can ask for", name)
		case isHugePages(name) && !wholePages(name, quantity):
			return nil, badField(field, "%s is not a whole number of such pages", text)
		case quantity.Sign() < 0:
			return nil, badField(field, "%s is negative", text)
		case name == string(corev1.ResourceCPU) && quantity.CmpInt64(resource.MaxMilliValue) > 0:
			return nil, outOfRange(text, field)
		case amount.IsClass(name):
			if bad := checkClassAmount(quantity, field); bad != nil {
				return nil, bad
			}
		case isDevice(name) && quantity.CmpInt64(quantity.Value()) != 0:
			return nil, badField(field, "%s is not a whole number of devices", text)
		}
		parsed[name] = quantity
	}
	return parsed, nil
}

func checkClassAmount(quantity resource.Quantity, path string) *Error {
	if quantity.CmpInt64(amount.Max/class.One) > 0 {
		return outOfRange(quantity.String(), path)
	}
	if quantity.Cmp(*resource.NewMilliQuantity(quantity.MilliValue(), resource.DecimalSI)) != 0 {
		return badField(path, "%s has more than three decimals", quantity.AsDec())
	}
	return nil
}

// checkResources checks the requests and limits that lie under path.
func checkResources(requests, limits map[string]string, path string) *Error {
	requested, bad := checkAmounts(requests, member(path, "requests"))
	if bad != nil {
		return bad
	}
	allowed, bad := checkAmounts(limits, member(path, "limits"))
	if bad != nil {
		return bad
	}
	for _, name := range slices.Sorted(maps.Keys(requested)) {
		if limit, limited := allowed[name]; limited && limit.Cmp(requested[name]) < 0 {
			return badField(member(member(path, "requests"), name), "%s is above its limit of %s", requests[name], limits[name])
		}
	}
	return nil
}

// isDevice reports whether name is an extended resource.
func isDevice(name string) bool {
	return amount.IsExtended(name) && !strings.Contains(name, corev1.ResourceDefaultNamespacePrefix)
}

func isHugePages(name string) bool { return strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) }

func wholePages(name string, amount resource.Quantity) bool {
	page, bad := parseQuantity(strings.TrimPrefix(name, corev1.ResourceHugePagesPrefix), "")
	return bad == nil && page.Sign() > 0 && amount.Value()%page.Value() == 0
}
