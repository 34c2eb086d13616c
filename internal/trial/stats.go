package trial

import "math"

// z is the normal quantile of a 95% interval.
const z = 1.959964

// Interval is an estimate with its 95% bounds. With one sample there are none.
type Interval struct {
	Value float64  `json:"value"`
	Low   *float64 `json:"low"`
	High  *float64 `json:"high"`
}

// share is Wilson's interval, which holds for few samples and for shares near 0 or 1.
func share(passed, n int) Interval {
	p, size := float64(passed)/float64(n), float64(n)
	centre, reach, scale := p+z*z/(2*size), z*math.Sqrt(p*(1-p)/size+z*z/(4*size*size)), 1+z*z/size
	return Interval{p, new(max(0, (centre-reach)/scale)), new(min(1, (centre+reach)/scale))}
}

// difference is Newcombe's interval for a's share less b's.
func difference(a, b Interval) Interval {
	d := a.Value - b.Value
	return Interval{d, new(d - math.Hypot(a.Value-*a.Low, *b.High-b.Value)), new(d + math.Hypot(*a.High-a.Value, b.Value-*b.Low))}
}

// mean is Student's interval, cut off at zero since nothing that is measured can be less.
func mean(values []float64) *Interval {
	n := float64(len(values))
	if n == 0 {
		return nil
	}
	var sum, squares float64
	for _, v := range values {
		sum += v
	}
	if n == 1 {
		return &Interval{Value: sum}
	}
	for _, v := range values {
		squares += (v - sum/n) * (v - sum/n)
	}
	reach := student(len(values)-1) * math.Sqrt(squares/(n-1)/n)
	return &Interval{sum / n, new(max(0, sum/n-reach)), new(sum/n + reach)}
}

// student is the quantile of a 95% interval: from a table for few degrees of freedom, and then by its series in 1/df.
func student(df int) float64 {
	if few := []float64{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262}; df <= len(few) {
		return few[df-1]
	}
	n := float64(df)
	return z + (z*z*z+z)/(4*n) + (5*math.Pow(z, 5)+16*z*z*z+3*z)/(96*n*n)
}
