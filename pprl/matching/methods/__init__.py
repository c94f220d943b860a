"""Published alternatives for each stage. A method is one function with `@method`, in any module here."""
