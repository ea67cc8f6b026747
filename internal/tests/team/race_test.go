//go:build race

package team

// usualSequences take about as long as those without the race detector.
const usualSequences = 120
