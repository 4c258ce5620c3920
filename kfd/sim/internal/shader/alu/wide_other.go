//go:build !amd64

package alu

func hostConversions() *Conversions { return nil }

func addWideForms(vectorTable) {}

func hostLanes() LaneFunctions { return plainLanes }
