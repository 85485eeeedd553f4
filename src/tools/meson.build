subdir('client')
