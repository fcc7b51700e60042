package health

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

const (
	maxSourceBytes = 1 << 20
	maxSyntaxDepth = 5000

	// chunkName is what Argo CD's error messages call a script.
	chunkName = "<string>"

	// The meters are locals with names that no script can spell.
	valueMeter = "(value)"
	indexMeter = "(index)"
)

// program is a script that is compiled at most once.
type program struct {
	compiled func() (*lua.FunctionProto, error)
	openLibs bool
}

func newProgram(source string, openLibs bool) *program {
	return &program{sync.OnceValues(func() (*lua.FunctionProto, error) { return compile(source) }), openLibs}
}

func brokenProgram(err error) *program {
	return &program{compiled: func() (*lua.FunctionProto, error) { return nil, err }}
}

func compile(source string) (proto *lua.FunctionProto, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the health script cannot be compiled: %v", cause)
		}
	}()
	if len(source) > maxSourceBytes {
		return nil, fmt.Errorf("the health script is over the limit of %d MiB; shorten it", maxSourceBytes>>20)
	}
	chunk, err := parse.Parse(strings.NewReader(source), chunkName)
	if err != nil {
		return nil, err
	}
	if !addMeters(reflect.ValueOf(chunk), 0) {
		return nil, errors.New("the health script is nested too deeply; simplify it")
	}
	meters := &ast.LocalAssignStmt{Names: []string{valueMeter, indexMeter}, Exprs: []ast.Expr{&ast.Comma3Expr{}}}
	return lua.Compile(append([]ast.Stmt{meters}, chunk...), chunkName)
}

// addMeters routes what can allocate much in one instruction (joining strings,
// making tables, assigning to a far index) through the budget, because the
// interpreter has no memory limit. It reports false for a tree that is too deep.
func addMeters(node reflect.Value, depth int) bool {
	if depth > maxSyntaxDepth {
		return false
	}
	switch node.Kind() {
	case reflect.Slice:
		for i := range node.Len() {
			if !addMeters(node.Index(i), depth+1) {
				return false
			}
		}
	case reflect.Interface, reflect.Pointer:
		if node.IsNil() {
			return true
		}
		if !addMeters(node.Elem(), depth+1) {
			return false
		}
		if node.Kind() == reflect.Pointer {
			meterOperands(node.Interface())
		} else if table, ok := node.Interface().(*ast.TableExpr); ok {
			node.Set(reflect.ValueOf(metered(valueMeter, table)))
		}
	case reflect.Struct:
		for field, value := range node.Fields() {
			if field.IsExported() && !field.Anonymous && !addMeters(value, depth+1) {
				return false
			}
		}
	}
	return true
}

func meterOperands(node any) {
	switch node := node.(type) {
	case *ast.StringConcatOpExpr:
		node.Lhs = metered(valueMeter, node.Lhs)
		if _, chained := node.Rhs.(*ast.StringConcatOpExpr); !chained {
			node.Rhs = metered(valueMeter, node.Rhs)
		}
	case *ast.Field:
		node.Key = meteredKey(node.Key)
	case *ast.AssignStmt:
		for _, target := range node.Lhs {
			if element, ok := target.(*ast.AttrGetExpr); ok {
				element.Key = meteredKey(element.Key)
			}
		}
	}
}

func meteredKey(key ast.Expr) ast.Expr {
	if _, named := key.(*ast.StringExpr); named || key == nil {
		return key
	}
	return metered(indexMeter, key)
}

func metered(meter string, operand ast.Expr) ast.Expr {
	call := &ast.FuncCallExpr{Func: &ast.IdentExpr{Value: meter}, Args: []ast.Expr{operand}, AdjustRet: true}
	for _, expr := range []ast.Expr{call, call.Func} {
		expr.SetLine(operand.Line())
		expr.SetLastLine(operand.LastLine())
	}
	return call
}
