"""What a finished analysis gives: tables, graphs, predictions and further estimates."""
