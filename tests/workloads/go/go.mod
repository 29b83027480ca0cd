module spinner

go 1.26
