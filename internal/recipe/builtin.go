package recipe

import (
	"bytes"
	"embed"
	"fmt"

	"github.com/pelletier/go-toml/v2"
)

//go:embed builtin
var builtin embed.FS

// Builtin returns the recipes that paddock comes with, by name.
func Builtin() map[string]Recipe {
	recipes := map[string]Recipe{}
	folders, _ := builtin.ReadDir("builtin")
	for _, folder := range folders {
		var r Recipe
		data, err := builtin.ReadFile("builtin/" + folder.Name() + "/" + FileName)
		if err == nil {
			err = toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&r)
		}
		if err != nil {
			panic(fmt.Errorf("the built-in recipe %s: %w", folder.Name(), err))
		}
		recipes[folder.Name()] = r
	}
	return recipes
}

// FileName is the name of the file in a recipe's folder.
const FileName = "recipe.toml"
