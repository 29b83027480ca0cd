module spinner

go 1.19
