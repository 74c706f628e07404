import typescript from "typescript-eslint";

export default typescript.config({ ignores: ["dist/", "src/schema.ts"] }, typescript.configs.recommended, {
  files: ["src/**"],
  extends: [typescript.configs.recommendedTypeChecked],
  languageOptions: { parserOptions: { projectService: true } },
});
