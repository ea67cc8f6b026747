//go:build !race

package team

const usualSequences = 300
